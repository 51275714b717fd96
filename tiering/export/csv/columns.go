package csv

import (
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

func eventColumns() []column[record.Event] {
	type row = *record.Event
	return []column[record.Event]{
		{"channel_id", func(e row) string { return e.ChannelID }},
		{"channel_name", func(e row) string { return e.ChannelName }},
		{"seq", func(e row) string { return number(e.Seq) }},
		{"ts", func(e row) string { return e.TS }},
		{"time", func(e row) string { return moment(e.Time) }},
		{"type", func(e row) string { return string(e.Type) }},
		{"user_id", func(e row) string { return e.UserID }},
		{"user_name", func(e row) string { return e.UserName }},
		{"user_email", func(e row) string { return e.UserEmail }},
		{"actor_id", func(e row) string { return e.ActorID }},
		{"text", func(e row) string { return e.Text }},
		{"thread_seq", func(e row) string { return number(e.ThreadSeq) }},
		{"thread_ts", func(e row) string { return e.ThreadTS }},
		{"message_seq", func(e row) string { return number(e.MessageSeq) }},
		{"message_ts", func(e row) string { return e.MessageTS }},
		{"emoji", func(e row) string { return e.Emoji }},
		{"edited", func(e row) string { return flag(e.Edited) }},
		{"deleted_ts", func(e row) string { return e.DeletedTS }},
		{"deleted_by", func(e row) string { return e.DeletedBy }},
		{"files", func(e row) string { return list(e.Files) }},
		{"user_ids", func(e row) string { return list(e.UserIDs) }},
		{"owner_id", func(e row) string { return e.OwnerID }},
		{"settings", func(e row) string { return string(e.Settings) }},
		{"blocks", func(e row) string { return string(e.Blocks) }},
		{"metadata", func(e row) string { return string(e.Metadata) }},
		{"imported", func(e row) string { return flag(e.Imported) }},
		{"original_ts", func(e row) string { return e.OriginalTS }},
	}
}

func channelColumns() []column[record.Channel] {
	type row = *record.Channel
	return []column[record.Channel]{
		{"channel_id", func(c row) string { return c.ID }},
		{"kind", func(c row) string { return c.Kind }},
		{"name", func(c row) string { return c.Name }},
		{"topic", func(c row) string { return c.Topic }},
		{"region", func(c row) string { return c.Region }},
		{"created_by", func(c row) string { return c.CreatedBy }},
		{"created", func(c row) string { return moment(c.Created) }},
		{"deleted", func(c row) string { return moment(c.Deleted) }},
		{"temporary", func(c row) string { return flag(c.Temporary) }},
	}
}

func memberColumns() []column[record.Member] {
	type row = *record.Member
	return []column[record.Member]{
		{"channel_id", func(m row) string { return m.ChannelID }},
		{"user_id", func(m row) string { return m.UserID }},
		{"user_name", func(m row) string { return m.UserName }},
		{"user_email", func(m row) string { return m.UserEmail }},
		{"joined_seq", func(m row) string { return number(m.JoinedSeq) }},
		{"joined", func(m row) string { return moment(m.Joined) }},
		{"left_seq", func(m row) string { return number(m.LeftSeq) }},
		{"left", func(m row) string { return moment(m.Left) }},
	}
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

func list[T any](items []T) string {
	if len(items) == 0 {
		return ""
	}
	encoded, _ := protocol.Marshal(items) // it fails only on text that is not UTF-8, which is never stored
	return string(encoded)
}
