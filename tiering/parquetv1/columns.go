// Package parquetv1 is version 1 of the cold format: a workspace's events in Parquet,
// sorted by channel and seq. docs/cold-format.md describes it to other readers.
//
// Invariant: nothing is decoded before it has matched a checksum. A segment has that of
// its file's index, and the index has that of each row group.
package parquetv1

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/parquet-go/parquet-go"

	"github.com/dunlin-im/dunlin/core/store"
)

// Version is the format's, in each file's index and manifest.
const Version = 1

// column ties a column of the file to a field of the event.
type column struct {
	name string
	node parquet.Node
	// put adds an event's values to to.
	put func(to *cells, event *store.Event) error
	// get sets the field from the values first to end of a chunk, which are one at least.
	get func(from *chunk, first, end int, event *store.Event) error
}

// The columns by which rows are found. The first has no field.
const (
	channelColumn = iota
	seqColumn
	tsColumn
	typeColumn
)

var (
	integer   = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	timestamp = parquet.Encoded(parquet.Timestamp(parquet.Microsecond), &parquet.DeltaBinaryPacked)
	freeText  = parquet.Encoded(parquet.String(), &parquet.DeltaLengthByteArray)
	label     = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	jsonText  = parquet.Encoded(parquet.JSON(), &parquet.DeltaLengthByteArray)
	boolean   = parquet.Encoded(parquet.Leaf(parquet.BooleanType), &parquet.Plain)
)

// columns are in the file's order. In one that is optional, null stands for the zero value.
var columns = []column{
	channelColumn: {name: "channel_id", node: label},
	seqColumn:     numeric("seq", integer, func(e *store.Event) *uint64 { return &e.Seq }),
	tsColumn:      numeric("ts", timestamp, func(e *store.Event) *int64 { return &e.Ts }),
	typeColumn:    {name: "type", node: label, put: putType, get: getType},
	textual("user_id", label, func(e *store.Event) *string { return &e.UserId }),
	textual("text", freeText, func(e *store.Event) *string { return &e.Text }),
	numeric("thread_seq", parquet.Optional(integer), func(e *store.Event) *uint64 { return &e.ThreadSeq }),
	numeric("thread_ts", parquet.Optional(timestamp), func(e *store.Event) *int64 { return &e.ThreadTs }),
	numeric("target_seq", parquet.Optional(integer), func(e *store.Event) *uint64 { return &e.TargetSeq }),
	numeric("target_ts", parquet.Optional(timestamp), func(e *store.Event) *int64 { return &e.TargetTs }),
	textual("emoji", label, func(e *store.Event) *string { return &e.Emoji }),
	list("user_ids", label, func(e *store.Event) *[]string { return &e.UserIds }),
	flag("mentions_everyone", func(e *store.Event) *bool { return &e.MentionsEveryone }),
	list("blocks", jsonText, func(e *store.Event) *[][]byte { return &e.Blocks }),
	textual("metadata", jsonText, func(e *store.Event) *[]byte { return &e.Metadata }),
	nested("files", func(e *store.Event) (any, bool) { return &e.Files, len(e.Files) > 0 }),
	nested("info", func(e *store.Event) (any, bool) { return &e.Info, e.Info != nil }),
	nested("thread", func(e *store.Event) (any, bool) { return &e.Thread, e.Thread != nil }),
	textual("actor_id", label, func(e *store.Event) *string { return &e.ActorId }),
	textual("owner_id", label, func(e *store.Event) *string { return &e.OwnerId }),
	textual("idempotency_key", freeText, func(e *store.Event) *string { return &e.IdempotencyKey }),
	numeric("edited_ts", parquet.Optional(timestamp), func(e *store.Event) *int64 { return &e.EditedTs }),
	numeric("expires_ts", parquet.Optional(timestamp), func(e *store.Event) *int64 { return &e.ExpiresTs }),
	numeric("original_ts", parquet.Optional(timestamp), func(e *store.Event) *int64 { return &e.OriginalTs }),
	flag("imported", func(e *store.Event) *bool { return &e.Imported }),
	flag("erased", func(e *store.Event) *bool { return &e.Erased }),
	numeric("count", parquet.Optional(integer), func(e *store.Event) *uint64 { return &e.Count }),
	numeric("reply_number", parquet.Optional(integer), func(e *store.Event) *uint64 { return &e.ReplyNumber }),
	numeric("previous", parquet.Optional(integer), func(e *store.Event) *uint64 { return &e.Previous }),
	numeric("message_count", integer, func(e *store.Event) *uint64 { return &e.MessageCount }),
	numeric("replies", integer, func(e *store.Event) *uint64 { return &e.Replies }),
	numeric("bucket", integer, func(e *store.Event) *uint64 { return &e.Bucket }),
}

func numeric[T int64 | uint64](name string, node parquet.Node, field func(*store.Event) *T) column {
	definition := 0
	if node.Optional() {
		definition = 1
	}
	return column{name, node, func(to *cells, e *store.Event) error {
		if n := int64(*field(e)); n != 0 || definition == 0 {
			to.add(parquet.Int64Value(n), 0, definition)
		} else {
			to.blanks++
		}
		return nil
	}, func(from *chunk, first, _ int, e *store.Event) error {
		*field(e) = T(from.numbers[first])
		return nil
	}}
}

func flag(name string, field func(*store.Event) *bool) column {
	return column{name, boolean, func(to *cells, e *store.Event) error {
		if *field(e) {
			to.add(parquet.BooleanValue(true), 0, 0)
		} else {
			to.blanks++
		}
		return nil
	}, func(from *chunk, first, _ int, e *store.Event) error {
		*field(e) = from.data[first/8]>>(first%8)&1 != 0
		return nil
	}}
}

// copied returns bytes that do not keep a cached row group in memory.
func copied[T string | []byte](text []byte) T { return T(string(text)) }

func textual[T string | []byte](name string, node parquet.Node, field func(*store.Event) *T) column {
	return column{name, parquet.Optional(node), func(to *cells, e *store.Event) error {
		if text := *field(e); len(text) > 0 {
			addBytes(to, text, 0, 1)
		} else {
			to.blanks++
		}
		return nil
	}, func(from *chunk, first, _ int, e *store.Event) error {
		*field(e) = copied[T](from.bytesAt(first))
		return nil
	}}
}

func list[T string | []byte](name string, element parquet.Node, field func(*store.Event) *[]T) column {
	return column{name, parquet.List(element), func(to *cells, e *store.Event) error {
		if len(*field(e)) == 0 {
			to.blanks++
		}
		for i, item := range *field(e) {
			addBytes(to, item, min(i, 1), 1)
		}
		return nil
	}, func(from *chunk, first, end int, e *store.Event) error {
		for i := first; i < end; i++ {
			*field(e) = append(*field(e), copied[T](from.bytesAt(i)))
		}
		return nil
	}}
}

// nested keeps a record as JSON. Few events have one, and each of its fields would
// otherwise add a column to every row group.
func nested(name string, field func(*store.Event) (pointer any, present bool)) column {
	return column{name, parquet.Optional(jsonText), func(to *cells, e *store.Event) error {
		record, present := field(e)
		if !present {
			to.blanks++
			return nil
		}
		encoded, err := json.Marshal(record, json.OmitZeroStructFields(true))
		addBytes(to, encoded, 0, 1)
		return err
	}, func(from *chunk, first, _ int, e *store.Event) error {
		record, _ := field(e)
		return json.Unmarshal(from.bytesAt(first), record)
	}}
}

var typeNames, typesByName = func() (map[store.EventType][]byte, map[string]store.EventType) {
	names, types := make(map[store.EventType][]byte), make(map[string]store.EventType)
	for number, name := range store.EventType_name {
		name = strings.ToLower(name)
		names[store.EventType(number)], types[name] = []byte(name), store.EventType(number)
	}
	return names, types
}()

func putType(to *cells, e *store.Event) error {
	name, known := typeNames[e.Type]
	if !known {
		return fmt.Errorf("an event has the unknown type %d", e.Type)
	}
	to.add(parquet.ByteArrayValue(name), 0, 0)
	return nil
}

func getType(from *chunk, first, _ int, e *store.Event) error {
	var known bool
	if e.Type, known = typesByName[string(from.bytesAt(first))]; !known {
		return fmt.Errorf("an event has the unknown type %.40q", from.bytesAt(first))
	}
	return nil
}

// inOrder is a group whose fields are in the order of columns, and not of the alphabet.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

var schema = func() *parquet.Schema {
	root := inOrder{Group: make(parquet.Group)}
	for _, c := range columns {
		root.Group[c.name] = c.node
		root.fields = append(root.fields, parquet.Group{c.name: c.node}.Fields()...)
	}
	return parquet.NewSchema("event", root)
}()
