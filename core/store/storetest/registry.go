package storetest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

func testRegistry(t *testing.T, f *fixture) {
	name := store.RecordName{Workspace: f.id.Workspace, Group: "record"}
	if got := must(f.Get(t.Context(), name))(t); got != nil {
		t.Fatalf("Get of nothing = %q", got)
	}
	for _, step := range []struct {
		old         []byte
		value, want string
	}{
		{[]byte("stale"), "a", ""},
		{nil, "a", "a"},
		{nil, "b", "a"},
		{[]byte("stale"), "b", "a"},
		{[]byte("a"), "b", "b"},
		{[]byte("a"), "", "b"},
		{[]byte("b"), "", ""},
		{nil, "c", "c"},
	} {
		swapped := must(f.Swap(t.Context(), name, step.old, []byte(step.value)))(t)
		if got := must(f.Get(t.Context(), name))(t); string(swapped) != step.want || string(got) != step.want {
			t.Errorf("Swap(%q, %q) = %q and left %q, want %q", step.old, step.value, swapped, got, step.want)
		}
	}
	name.Workspace += "x"
	if got := must(f.Get(t.Context(), name))(t); got != nil {
		t.Errorf("another workspace reads %q", got)
	}
}

func testRegistryLists(t *testing.T, f *fixture) {
	in := func(group, name string) store.RecordName {
		return store.RecordName{Workspace: f.id.Workspace, Group: group, Name: name}
	}
	for _, name := range []string{"", "b", "a", "ab", "gone"} {
		check(t, f.Put(t.Context(), in("g", name), []byte("="+name)))
	}
	check(t, f.Put(t.Context(), in("g", "gone"), nil))
	must(store.Update(t.Context(), f, in("g", "c"), func([]byte) ([]byte, error) { return []byte("=c"), nil }))(t)
	check(t, f.Put(t.Context(), in("g2", "d"), []byte("=d")))
	for after, want := range map[string]string{"": "a=a ab=ab b=b ", "a": "ab=ab b=b c=c ", "b": "c=c ", "c": ""} {
		if got := spell(must(f.List(t.Context(), in("g", after), 3))(t)); got != want {
			t.Errorf("List after %q = %q, want %q", after, got, want)
		}
	}
}

func testRegistryRivals(t *testing.T, f *fixture) {
	name := store.RecordName{Workspace: f.id.Workspace, Group: "claim"}
	told := make([]string, 4)
	var rivals sync.WaitGroup
	for i := range told {
		rivals.Go(func() {
			for told[i] == "" && t.Context().Err() == nil {
				stored, _ := f.Swap(t.Context(), name, nil, fmt.Append(nil, i)) // contention may time out
				told[i] = string(stored)
			}
		})
	}
	rivals.Wait()
	winner := string(must(f.Get(t.Context(), name))(t))
	if slices.ContainsFunc(told, func(value string) bool { return value != winner }) {
		t.Errorf("the rivals were told %q, and the record is %q", told, winner)
	}
}
