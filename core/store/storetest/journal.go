package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

func (f *fixture) append(position uint64, record string) error {
	return f.Append(f.t.Context(), f.shard, position, []byte(record))
}

func (f *fixture) wantJournal(from uint64, limit int, want ...string) {
	f.t.Helper()
	var got []string
	for _, record := range must(f.Read(f.t.Context(), f.shard, from, limit))(f.t) {
		got = append(got, string(record))
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("Read(from %d, limit %d) = %q, want %q", from, limit, got, want)
	}
}

func (f *fixture) wantConflict(position uint64) {
	f.t.Helper()
	if err := f.append(position, "rival"); !errors.Is(err, store.ErrConflict) {
		f.t.Errorf("a rival's Append at %d = %v, want ErrConflict", position, err)
	}
}

func testJournalOrder(t *testing.T, f *fixture) {
	check(t, f.Writable())
	f.wantJournal(1, 10)
	for i, record := range []string{"a", "b", "c"} {
		check(t, f.append(uint64(i+1), record))
	}
	f.wantJournal(1, 10, "a", "b", "c")
	f.wantJournal(2, 1, "b")
	f.wantJournal(4, 10)
}

func testJournalFence(t *testing.T, f *fixture) {
	check(t, f.append(1, "first"))
	check(t, f.append(1, "first"))
	f.wantConflict(1)
	f.wantJournal(1, 10, "first")
}

func testJournalTrim(t *testing.T, f *fixture) {
	for i, record := range []string{"a", "b", "c"} {
		check(t, f.append(uint64(i+1), record))
	}
	check(t, f.Trim(t.Context(), f.shard, 3))
	check(t, f.Trim(t.Context(), f.shard, 2))
	f.wantConflict(1)
	f.wantConflict(2)
	f.wantJournal(3, 10, "c")
	check(t, f.Trim(t.Context(), f.shard, 4))
	f.wantConflict(3)
	check(t, f.append(4, "d"))
	f.wantJournal(4, 10, "d")
}

func testJournalRivals(t *testing.T, f *fixture) {
	outcomes := make([]error, 4)
	var rivals sync.WaitGroup
	for i := range outcomes {
		rivals.Go(func() {
			for t.Context().Err() == nil {
				if outcomes[i] = f.append(1, fmt.Sprint(i)); outcomes[i] == nil || errors.Is(outcomes[i], store.ErrConflict) {
					return
				}
			}
		})
	}
	rivals.Wait()
	winner := slices.Index(outcomes, nil)
	if winner < 0 || slices.Contains(outcomes[winner+1:], nil) {
		t.Fatalf("outcomes = %v, want one winner", outcomes)
	}
	f.wantJournal(1, 10, fmt.Sprint(winner))
}

func testRegistry(t *testing.T, f *fixture) {
	name := store.RecordName{Workspace: f.id.Workspace, Name: "record"}
	if got := must(f.Get(t.Context(), name))(t); got != nil {
		t.Fatalf("Get of nothing = %q", got)
	}
	for _, step := range []struct {
		old         []byte
		value, want string
	}{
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
