// Package jsonl writes an export as tables with one JSON object a line.
package jsonl

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// New starts a part.
func New(part record.Part) record.Writer {
	return record.Tables{
		Events: &eventTable{WriteCloser: part.Create("events.jsonl")},
		Roster: record.Roster{Channels: newTable[record.Channel](part, "channels.jsonl"), Members: newTable[record.Member](part, "members.jsonl")},
	}
}

type table[Row any] struct {
	io.Closer
	encoder *jsontext.Encoder
}

func newTable[Row any](folder record.Folder, name string) table[Row] {
	file := folder.Create(name)
	return table[Row]{file, jsontext.NewEncoder(file)}
}

func (t table[Row]) Write(rows []Row) (err error) {
	for i := 0; i < len(rows) && err == nil; i++ {
		err = json.MarshalEncode(t.encoder, &rows[i])
	}
	return err
}
