package fence

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
)

const seeds = 2000

func honest(table Table) Table { return table }

func TestSimulationFindsNoViolation(t *testing.T) {
	var wins, takeovers, deleted int
	for seed := range uint64(seeds) {
		s := simulate(t.Context(), seed, honest)
		if len(s.violations) > 0 {
			t.Fatalf("seed %d: %s", seed, s.violations[0])
		}
		wins, deleted = wins+s.wins, deleted+len(s.deleted)
		for _, row := range s.truth {
			if row.Takeover {
				takeovers++
			}
		}
	}
	t.Logf("%d wins, %d takeovers, %d rows deleted", wins, takeovers, deleted)
	if min(wins, takeovers, deleted) < 2*seeds {
		t.Error("too little happened to show anything")
	}
}

func TestSimulationDependsOnlyOnItsSeed(t *testing.T) {
	a, b := simulate(t.Context(), 7, honest), simulate(t.Context(), 7, honest)
	if !maps.EqualFunc(a.truth, b.truth, func(x, y Row) bool { return slices.Equal(x.Record, y.Record) }) {
		t.Error("two runs of one seed wrote different journals")
	}
}

// hidesFloor takes the floor check out of one of the Journal's methods.
type hidesFloor struct {
	Table
	from string
}

func (h hidesFloor) Marks(ctx context.Context, shard int) (Marks, error) {
	marks, err := h.Table.Marks(ctx, shard)
	if ctx.Value(callKey{}) == h.from {
		marks.Floor = 0
	}
	return marks, err
}

// hidesTakeovers makes trimming delete takeover rows with the rest.
type hidesTakeovers struct{ Table }

func (h hidesTakeovers) ListSpan(ctx context.Context, shard int, span Span) ([]Row, error) {
	rows, err := h.Table.ListSpan(ctx, shard, span)
	for i := range rows {
		rows[i].Takeover = false
	}
	return rows, err
}

// raisesFloorLate lets rows be deleted before the floor has passed them.
type raisesFloorLate struct{ Table }

func (raisesFloorLate) RaiseFloor(context.Context, int, uint64) error { return nil }

func (r raisesFloorLate) RaiseSwept(ctx context.Context, shard int, swept uint64) error {
	if err := r.Table.RaiseFloor(ctx, shard, swept); err != nil {
		return err
	}
	return r.Table.RaiseSwept(ctx, shard, swept)
}

func TestSimulationCatchesEachBrokenRule(t *testing.T) {
	for _, tt := range []struct {
		name string
		wrap func(Table) Table
		want violation
	}{
		{"Takeover does not check the floor", func(t Table) Table { return hidesFloor{t, "Takeover"} }, wonTwice},
		{"takeover rows are deleted", func(t Table) Table { return hidesTakeovers{t} }, wonTwice},
		{"the floor rises after the deletion", func(t Table) Table { return raisesFloorLate{t} }, wonTwice},
		{"Read does not check the floor", func(t Table) Table { return hidesFloor{t, "Read"} }, ghostRead},
		{"CheckFence does not check the floor", func(t Table) Table { return hidesFloor{t, "CheckFence"} }, staleFence},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				if slices.Contains(simulate(t.Context(), seed, tt.wrap).violations, tt.want) {
					t.Logf("seed %d: %s", seed, tt.want)
					return
				}
			}
			t.Errorf("no seed showed that %s", tt.want)
		})
	}
}

func TestCompactDeletesEveryTrimmedAppend(t *testing.T) {
	table := &model{pause: func() {}, rows: map[uint64]Row{}, deleted: map[uint64]bool{}, truth: map[uint64]Row{}}
	journal := New(table, 4)
	err := journal.Takeover(t.Context(), 0, 1, []byte{1})
	for position := uint64(2); position <= 7; position++ {
		err = errors.Join(err, journal.Append(t.Context(), 0, position, []byte{byte(position)}))
	}
	err = errors.Join(err, journal.Trim(t.Context(), 0, 7), journal.Compact(t.Context(), []int{0}))
	if left := slices.Sorted(maps.Keys(table.rows)); err != nil || !slices.Equal(left, []uint64{1, 7}) {
		t.Errorf("rows %v are left (%v), want the takeover and the one above the floor", left, err)
	}
}
