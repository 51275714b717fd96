package storetest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

func testRegistry(t *testing.T, f *fixture) {
	name := store.RecordName{Workspace: f.id.Workspace, Name: "record"}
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

func testRegistryRivals(t *testing.T, f *fixture) {
	name := store.RecordName{Workspace: f.id.Workspace, Name: "claim"}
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
