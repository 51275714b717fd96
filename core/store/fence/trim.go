package fence

import (
	"context"
	"fmt"
)

// Trim implements [store.Journal]. It costs one plain write, and deletes rows only
// when the floor has left a whole segment behind.
func (j *Journal) Trim(ctx context.Context, shard int, below uint64) error {
	if err := j.table.RaiseFloor(ctx, shard, below); err != nil {
		return fmt.Errorf("raise the floor of shard %d: %w", shard, err)
	}
	if err := j.sweep(ctx, shard, j.segments.Of(below).From); err != nil {
		return fmt.Errorf("delete trimmed rows of shard %d: %w", shard, err)
	}
	return nil
}

// sweep empties the segments below end. Its progress is in the table, so what one
// owner leaves undone the next finishes.
func (j *Journal) sweep(ctx context.Context, shard int, end uint64) error {
	if j.known(j.swept, shard) >= end {
		return nil
	}
	marks, err := j.table.Marks(ctx, shard)
	if err != nil {
		return err
	}
	for swept := marks.Swept; swept < end; {
		segment := j.segments.Of(swept)
		if err := j.deleteAppends(ctx, shard, segment); err != nil {
			return err
		}
		swept = segment.Through + 1
		if err := j.table.RaiseSwept(ctx, shard, swept); err != nil {
			return err
		}
	}
	j.raise(j.swept, shard, end)
	return nil
}

func (j *Journal) deleteAppends(ctx context.Context, shard int, within Span) error {
	rows, err := j.table.ListSpan(ctx, shard, within)
	for _, span := range appendSpans(rows) {
		if err == nil {
			err = j.table.DeleteSpan(ctx, shard, span)
		}
	}
	return err
}

// Compact deletes all of some shards' trimmed rows now, without waiting for their floors
// to leave the segment.
func (j *Journal) Compact(ctx context.Context, shards []int) error {
	for _, shard := range shards {
		marks, err := j.table.Marks(ctx, shard)
		start := j.segments.Of(marks.Floor).From
		if err == nil {
			err = j.sweep(ctx, shard, start)
		}
		if err == nil && marks.Floor > start {
			err = j.deleteAppends(ctx, shard, Span{From: start, Through: marks.Floor - 1})
		}
		if err != nil {
			return fmt.Errorf("delete trimmed rows of shard %d: %w", shard, err)
		}
	}
	return nil
}

// appendSpans covers exactly the rows that are not takeovers.
func appendSpans(rows []Row) (spans []Span) {
	for _, row := range rows {
		switch last := len(spans) - 1; {
		case row.Takeover:
		case last >= 0 && spans[last].Through+1 == row.Position:
			spans[last].Through++
		default:
			spans = append(spans, Span{From: row.Position, Through: row.Position})
		}
	}
	return spans
}
