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
	check(t, f.Compact(t.Context(), []int{f.shard}))
	wantConflict(t, "the old owner's Append, once compacted", f.append(3, "zombie"))
	check(t, f.CheckFence(t.Context(), f.shard, 5))
	check(t, f.append(6, "e"))
	f.wantJournal(6, 10, "e")
}

// testLongJournal goes far enough for a backend that deletes in bulk to do so.
func testLongJournal(t *testing.T, f *fixture) {
	const takeover, end = 100, 600
	var records []string
	for position := uint64(1); position <= end; position++ {
		records = append(records, fmt.Sprint(position))
		if position == takeover {
			check(t, f.takeOver(position, records[position-1]))
		} else {
			check(t, f.append(position, records[position-1]))
		}
	}
	f.wantJournal(1, 2*end, records...)
	f.wantJournal(250, 10, records[249:259]...)
	check(t, f.Trim(t.Context(), f.shard, end))
	f.wantJournal(end, 10, records[end-1])
	wantConflict(t, "the old owner's Append", f.append(takeover, "zombie"))
	wantConflict(t, "the old owner's CheckFence", f.CheckFence(t.Context(), f.shard, takeover-1))
	wantConflict(t, "the CheckFence of an owner that missed an answer", f.CheckFence(t.Context(), f.shard, takeover-2))
	for _, position := range []uint64{2, takeover + 1, 300, end - 1} {
		wantConflict(t, fmt.Sprint("a Takeover at ", position), f.takeOver(position, "late"))
		_, err := f.Read(t.Context(), f.shard, position, 10)
		wantConflict(t, fmt.Sprint("a Read at ", position), err)
	}
	check(t, f.CheckFence(t.Context(), f.shard, end))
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
