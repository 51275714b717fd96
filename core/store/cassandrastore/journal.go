package cassandrastore

import (
	"context"
	"encoding/binary"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/core/store/fence"
)

const (
	// journalSegments keeps a partition of the largest commits under 100 MB. It is part
	// of the stored format.
	journalSegments fence.Segments = 256
	// journalPageRows bounds what one request reads of commits.
	journalPageRows = 64
	// afterEveryBallot dates a deletion from the journal. A conditional insert takes its
	// time from a node's clock; this is later whatever the clocks say, and also hides a
	// repeated insert that lands after the deletion.
	afterEveryBallot = 1 << 62
)

// journalTable is a [fence.Table]. Commits are at LOCAL_QUORUM, so plain reads see
// every row that was acknowledged.
type journalTable struct{ db *client }

func segmentPartition(shard int, position uint64) key {
	return key{}.number(uint64(shard)).number(journalSegments.Of(position).From)
}

func (t journalTable) InsertIfAbsent(ctx context.Context, shard int, r fence.Row) ([]byte, error) {
	segment := segmentPartition(shard, r.Position)
	return t.db.conditional(ctx, segment, "record", r.Record,
		`INSERT INTO journal (segment, position, takeover, record) VALUES (?, ?, ?, ?) IF NOT EXISTS`,
		[]byte(segment), int64(r.Position), r.Takeover, r.Record)
}

const (
	inSpan         = ` FROM journal WHERE segment = ? AND position >= ? AND position <= ?`
	withRecords    = `SELECT position, takeover, record` + inSpan
	withoutRecords = `SELECT position, takeover` + inSpan
)

func (t journalTable) ReadSerial(ctx context.Context, shard int, position uint64) (*fence.Row, error) {
	// The driver has no constant for a serial read, but the value on the wire is the same.
	rows, err := t.read(ctx, shard, fence.Span{From: position, Through: position}, withoutRecords, gocql.Consistency(gocql.LocalSerial))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

func (t journalTable) ReadSpan(ctx context.Context, shard int, span fence.Span) ([]fence.Row, error) {
	return t.read(ctx, shard, span, withRecords, gocql.LocalQuorum)
}

func (t journalTable) ListSpan(ctx context.Context, shard int, span fence.Span) ([]fence.Row, error) {
	return t.read(ctx, shard, span, withoutRecords, gocql.LocalQuorum)
}

func (t journalTable) read(ctx context.Context, shard int, span fence.Span, statement string, level gocql.Consistency) (rows []fence.Row, err error) {
	segment := segmentPartition(shard, span.From)
	err = t.db.do(ctx, segment, func(ctx context.Context, session *gocql.Session) error {
		query := session.Query(statement, []byte(segment), int64(span.From), int64(span.Through))
		found := query.WithContext(ctx).Consistency(level).PageSize(journalPageRows).Iter()
		rows = nil
		for {
			var r fence.Row
			if columns := []any{&r.Position, &r.Takeover, &r.Record}; !found.Scan(columns[:len(found.Columns())]...) {
				return found.Close()
			}
			rows = append(rows, r)
		}
	})
	return rows, err
}

func (t journalTable) DeleteSpan(ctx context.Context, shard int, span fence.Span) error {
	segment := segmentPartition(shard, span.From)
	return t.db.exec(ctx, segment, afterEveryBallot, `DELETE`+inSpan, []byte(segment), int64(span.From), int64(span.Through))
}

func (t journalTable) Marks(ctx context.Context, shard int) (marks fence.Marks, err error) {
	rows, err := t.db.get(ctx, tableState, shardPartition(shard), key{rowFloor}, key{rowSwept})
	for _, r := range rows {
		if position := binary.BigEndian.Uint64(r.value); r.name[0] == rowFloor {
			marks.Floor = position
		} else {
			marks.Swept = position
		}
	}
	return marks, err
}

func (t journalTable) RaiseFloor(ctx context.Context, shard int, floor uint64) error {
	return t.db.raise(ctx, shard, rowFloor, floor, key{}.number(floor))
}

func (t journalTable) RaiseSwept(ctx context.Context, shard int, swept uint64) error {
	return t.db.raise(ctx, shard, rowSwept, swept, key{}.number(swept))
}
