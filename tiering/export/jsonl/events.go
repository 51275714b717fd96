package jsonl

import (
	"cmp"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// eventTable writes what [table] would without reflection, which would be the largest cost of an export.
type eventTable struct {
	io.WriteCloser
	line    []byte
	failure error
}

func (t *eventTable) Write(rows []record.Event) error {
	for i := 0; i < len(rows) && t.failure == nil; i++ {
		t.line = t.line[:0]
		t.encode(&rows[i])
		_, err := t.WriteCloser.Write(t.line)
		t.failure = cmp.Or(t.failure, err)
	}
	return t.failure
}

func (t *eventTable) encode(e *record.Event) {
	t.text(`{"channel_id":`, e.ChannelID)
	t.text(`,"channel_name":`, e.ChannelName)
	t.number(`,"seq":`, e.Seq)
	t.text(`,"ts":`, e.TS)
	t.line = append(e.Time.AppendFormat(append(t.line, `,"time":"`...), time.RFC3339Nano), '"')
	t.text(`,"type":`, string(e.Type))
	t.text(`,"user_id":`, e.UserID)
	t.text(`,"user_name":`, e.UserName)
	t.text(`,"user_email":`, e.UserEmail)
	t.text(`,"actor_id":`, e.ActorID)
	t.text(`,"text":`, e.Text)
	t.number(`,"thread_seq":`, e.ThreadSeq)
	t.text(`,"thread_ts":`, e.ThreadTS)
	t.number(`,"message_seq":`, e.MessageSeq)
	t.text(`,"message_ts":`, e.MessageTS)
	t.text(`,"emoji":`, e.Emoji)
	t.flag(`,"edited":true`, e.Edited)
	t.text(`,"deleted_ts":`, e.DeletedTS)
	t.text(`,"deleted_by":`, e.DeletedBy)
	if e.Files != nil {
		t.value(`,"files":`, e.Files)
	}
	if e.UserIDs != nil {
		t.value(`,"user_ids":`, e.UserIDs)
	}
	t.text(`,"owner_id":`, e.OwnerID)
	t.raw(`,"settings":`, e.Settings)
	t.raw(`,"blocks":`, e.Blocks)
	t.raw(`,"metadata":`, e.Metadata)
	t.flag(`,"imported":true`, e.Imported)
	t.text(`,"original_ts":`, e.OriginalTS)
	t.line = append(t.line, "}\n"...)
}

func (t *eventTable) text(name, text string) {
	if text == "" {
		return
	}
	var err error
	if t.line, err = jsontext.AppendQuote(append(t.line, name...), text); err != nil {
		t.failure = err
	}
}

func (t *eventTable) number(name string, n int64) {
	if n != 0 {
		t.line = strconv.AppendInt(append(t.line, name...), n, 10)
	}
}

func (t *eventTable) flag(member string, set bool) {
	if set {
		t.line = append(t.line, member...)
	}
}

// raw takes any line breaks out of an application's JSON.
func (t *eventTable) raw(name string, value record.JSON) {
	if value != "" {
		t.value(name, value)
	}
}

func (t *eventTable) value(name string, value any) {
	encoded, err := json.Marshal(value)
	t.line, t.failure = append(append(t.line, name...), encoded...), cmp.Or(t.failure, err)
}
