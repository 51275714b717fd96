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
		rows, err := j.table.ListSpan(ctx, shard, segment)
		if err != nil {
			return err
		}
		for _, span := range appendSpans(rows) {
			if err := j.table.DeleteSpan(ctx, shard, span); err != nil {
				return err
			}
		}
		swept = segment.Through + 1
		if err := j.table.RaiseSwept(ctx, shard, swept); err != nil {
			return err
		}
	}
	j.raise(j.swept, shard, end)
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
