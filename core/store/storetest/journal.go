package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

// append writes as the journal's first owner.
func (f *fixture) append(position uint64, record string) error {
	if position == 1 {
		return f.takeOver(position, record)
	}
	return f.Append(f.t.Context(), f.shard, position, []byte(record))
}

func (f *fixture) takeOver(position uint64, record string) error {
	return f.Takeover(f.t.Context(), f.shard, position, []byte(record))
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

func wantConflict(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, store.ErrConflict) {
		t.Errorf("%s = %v, want ErrConflict", what, err)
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
	for range 2 {
		check(t, f.append(1, "a"))
		check(t, f.append(2, "b"))
	}
	wantConflict(t, "a late Takeover", f.takeOver(2, "rival"))
	check(t, f.CheckFence(t.Context(), f.shard, 2))
	check(t, f.takeOver(3, "successor"))
	wantConflict(t, "the old owner's Append", f.append(3, "c"))
	wantConflict(t, "the old owner's CheckFence", f.CheckFence(t.Context(), f.shard, 2))
	f.wantJournal(1, 10, "a", "b", "successor")
}

func testJournalTrim(t *testing.T, f *fixture) {
	check(t, f.append(1, "a"))
	check(t, f.append(2, "b"))
	check(t, f.takeOver(3, "successor"))
	check(t, f.append(4, "c"))
	check(t, f.append(5, "d"))
	check(t, f.Trim(t.Context(), f.shard, 5))
	check(t, f.Trim(t.Context(), f.shard, 2))
	wantConflict(t, "the old owner's Append", f.append(3, "zombie"))
	wantConflict(t, "the old owner's CheckFence", f.CheckFence(t.Context(), f.shard, 2))
	for position := uint64(1); position <= 5; position++ {
		wantConflict(t, fmt.Sprint("a Takeover at ", position), f.takeOver(position, "late"))
	}
	_, err := f.Read(t.Context(), f.shard, 4, 10)
	wantConflict(t, "a Read of what is trimmed", err)
	f.wantJournal(5, 10, "d")
	check(t, f.Trim(t.Context(), f.shard, 6))
	check(t, f.CheckFence(t.Context(), f.shard, 5))
	check(t, f.append(6, "e"))
	f.wantJournal(6, 10, "e")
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
