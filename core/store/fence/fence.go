// Package fence is a journal that several processes may try to write, over a table
// whose only atomic step is inserting a row if it is absent. It uses no clock.
//
// Invariant: two writers never both win a position. A writer is stopped by the row
// at its next position, and trimming deletes rows, so three rules keep that true:
//
//  1. The floor is permanent, only rises, and is raised before a row below it is deleted.
//  2. A takeover row is never deleted. It is what the earlier writer runs into.
//  3. A takeover that applies is void if it is below the floor: it filled a hole.
package fence

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/dunlin-im/dunlin/core/store"
)

// Journal implements [store.Journal], but for Writable. No two writers may write
// equal records, and each writer makes all its calls on one Journal.
type Journal struct {
	table    Table
	segments Segments

	mu sync.Mutex // guards the maps, which are by shard
	// tried is the highest position that this Journal has sent an insert for.
	tried map[int]uint64
	// swept is no higher than the table's Marks.Swept.
	swept map[int]uint64
}

// New returns the journal that table holds.
func New(table Table, segments Segments) *Journal {
	return &Journal{table: table, segments: segments, tried: make(map[int]uint64), swept: make(map[int]uint64)}
}

// Takeover implements [store.Journal].
func (j *Journal) Takeover(ctx context.Context, shard int, position uint64, record []byte) error {
	if err := j.insert(ctx, shard, Row{Position: position, Takeover: true, Record: record}); err != nil {
		return err
	}
	return j.checkFloor(ctx, shard, position)
}

// Append implements [store.Journal]. It needs no look at the floor: the position after
// one that a writer won goes to that writer or to a takeover row, which stays.
func (j *Journal) Append(ctx context.Context, shard int, position uint64, record []byte) error {
	return j.insert(ctx, shard, Row{Position: position, Record: record})
}

func (j *Journal) insert(ctx context.Context, shard int, row Row) error {
	j.raise(j.tried, shard, row.Position)
	stored, err := j.table.InsertIfAbsent(ctx, shard, row)
	if err != nil {
		return fmt.Errorf("write position %d of shard %d: %w", row.Position, shard, err)
	}
	if !bytes.Equal(stored, row.Record) {
		return store.ErrConflict
	}
	return nil
}

// checkFloor vouches for what was seen, before the call, at position and above.
func (j *Journal) checkFloor(ctx context.Context, shard int, position uint64) error {
	marks, err := j.table.Marks(ctx, shard)
	if err != nil {
		return fmt.Errorf("read the floor of shard %d: %w", shard, err)
	}
	if position < marks.Floor {
		return store.ErrConflict
	}
	return nil
}

// CheckFence implements [store.Journal]. It costs one serial read, unless the writer
// has tried to append after position.
func (j *Journal) CheckFence(ctx context.Context, shard int, position uint64) error {
	for ; ; position++ {
		next, err := j.table.ReadSerial(ctx, shard, position+1)
		switch {
		case err != nil:
			return fmt.Errorf("check the fence of shard %d: %w", shard, err)
		case next == nil && j.known(j.tried, shard) == position:
			return nil
		case next == nil:
			// An append whose outcome the writer has not learned may have landed there,
			// and been trimmed by a successor.
			return j.checkFloor(ctx, shard, position+1)
		case next.Takeover:
			return store.ErrConflict
		}
	}
}

// Read implements [store.Journal]. It may miss the newest rows; a Takeover at one of
// them then fails, and the next Read finds it.
func (j *Journal) Read(ctx context.Context, shard int, from uint64, limit int) ([][]byte, error) {
	var records [][]byte
	for next, end := from, from+uint64(max(limit, 0)); next < end; {
		span := Span{From: next, Through: min(j.segments.Of(next).Through, end-1)}
		rows, err := j.table.ReadSpan(ctx, shard, span)
		if err != nil {
			return nil, fmt.Errorf("read the journal of shard %d: %w", shard, err)
		}
		for _, row := range rows {
			if row.Position == next {
				records, next = append(records, row.Record), next+1
			}
		}
		if next <= span.Through {
			break
		}
	}
	// Below the floor, a row may be a void takeover, and an empty place is not the end.
	if err := j.checkFloor(ctx, shard, from); err != nil {
		return nil, err
	}
	return records, nil
}

func (j *Journal) raise(positions map[int]uint64, shard int, position uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	positions[shard] = max(positions[shard], position)
}

func (j *Journal) known(positions map[int]uint64, shard int) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return positions[shard]
}
