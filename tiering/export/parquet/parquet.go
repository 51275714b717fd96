// Package parquet writes an export as Parquet tables. They are for other programs to read,
// and are not the cold tier's files.
package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// A row group is held in memory until it ends, by either bound.
const groupRows, groupBytes = 100_000, 48 << 20

// New starts a part.
func New(part record.Part) record.Writer {
	return record.Tables{
		Events: newTable(part, "events.parquet", (*record.Event).Weight),
		Roster: record.Roster{
			Channels: newTable(part, "channels.parquet", func(*record.Channel) int { return 0 }),
			Members:  newTable(part, "members.parquet", func(*record.Member) int { return 0 }),
		},
	}
}

type table[Row any] struct {
	file    io.Closer
	writer  *parquet.GenericWriter[Row]
	weigh   func(*Row) int
	pending int
}

func newTable[Row any](folder record.Folder, name string, weigh func(*Row) int) *table[Row] {
	file := folder.Create(name)
	writer := parquet.NewGenericWriter[Row](file, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	return &table[Row]{file: file, writer: writer, weigh: weigh}
}

func (t *table[Row]) Write(rows []Row) error {
	if _, err := t.writer.Write(rows); err != nil {
		return err
	}
	for i := range rows {
		t.pending += t.weigh(&rows[i])
	}
	if t.pending < groupBytes {
		return nil
	}
	t.pending = 0
	return t.writer.Flush()
}

func (t *table[Row]) Close() error { return errors.Join(t.writer.Close(), t.file.Close()) }
