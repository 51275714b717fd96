// Package record is what every format of export is made from: the rows, and how a format
// is given them. The fields' names are public, and versioned by [protocol.ManifestVersion].
package record

import (
	"cmp"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// JSON is valid JSON, or empty. Formats that have no such type write it as text.
type JSON string

// MarshalJSON writes it as it is.
func (j JSON) MarshalJSON() ([]byte, error) { return []byte(j), nil }

// Event is one entry of a channel's log.
type Event struct {
	ChannelID   string             `json:"channel_id" parquet:"channel_id,dict"`
	ChannelName string             `json:"channel_name,omitzero" parquet:"channel_name,optional,dict"`
	Seq         int64              `json:"seq" parquet:"seq,delta"`
	TS          string             `json:"ts" parquet:"ts"`
	Time        time.Time          `json:"time" parquet:"time,timestamp(microsecond)"`
	Type        protocol.FrameType `json:"type" parquet:"type,dict"`
	UserID      string             `json:"user_id,omitzero" parquet:"user_id,optional,dict"`
	UserName    string             `json:"user_name,omitzero" parquet:"user_name,optional,dict"`
	UserEmail   string             `json:"user_email,omitzero" parquet:"user_email,optional,dict"`
	ActorID     string             `json:"actor_id,omitzero" parquet:"actor_id,optional,dict"`
	Text        string             `json:"text,omitzero" parquet:"text,optional"`
	ThreadSeq   int64              `json:"thread_seq,omitzero" parquet:"thread_seq,optional"`
	ThreadTS    string             `json:"thread_ts,omitzero" parquet:"thread_ts,optional"`
	MessageSeq  int64              `json:"message_seq,omitzero" parquet:"message_seq,optional"`
	MessageTS   string             `json:"message_ts,omitzero" parquet:"message_ts,optional"`
	Emoji       string             `json:"emoji,omitzero" parquet:"emoji,optional"`
	// Edited, DeletedTS and DeletedBy say what had become of a message by the export's point.
	Edited     bool         `json:"edited,omitzero" parquet:"edited"`
	DeletedTS  string       `json:"deleted_ts,omitzero" parquet:"deleted_ts,optional"`
	DeletedBy  string       `json:"deleted_by,omitzero" parquet:"deleted_by,optional"`
	Files      []Attachment `json:"files,omitzero" parquet:"files,list"`
	UserIDs    []string     `json:"user_ids,omitzero" parquet:"user_ids,list"`
	OwnerID    string       `json:"owner_id,omitzero" parquet:"owner_id,optional"`
	Settings   JSON         `json:"settings,omitzero" parquet:"settings,optional"`
	Blocks     JSON         `json:"blocks,omitzero" parquet:"blocks,optional"`
	Metadata   JSON         `json:"metadata,omitzero" parquet:"metadata,optional"`
	Imported   bool         `json:"imported,omitzero" parquet:"imported"`
	OriginalTS string       `json:"original_ts,omitzero" parquet:"original_ts,optional"`
	// PreviousEdit is, in an edit, the seq of the message's edit before it.
	PreviousEdit int64 `json:"-" parquet:"-"`
}

// Weight is roughly the memory that the event takes.
func (e *Event) Weight() int {
	const fixed, item = 512, 64
	return fixed + len(e.Text) + len(e.Blocks) + len(e.Metadata) + len(e.Settings) + item*len(e.UserIDs) + fixed*len(e.Files)
}

// User returns who caused the event.
func (e *Event) User() Person { return Person{e.UserID, e.UserName, e.UserEmail} }

// Attachment is a file that a message carries.
type Attachment struct {
	ID          string `json:"id" parquet:"id"`
	Name        string `json:"name" parquet:"name"`
	Size        int64  `json:"size" parquet:"size"`
	ContentType string `json:"content_type,omitzero" parquet:"content_type,optional"`
	// Path is where in the part its bytes are. If it is empty, the manifest says why.
	Path string `json:"path,omitzero" parquet:"path,optional"`
}

// Channel is a channel as it was when the export ran.
type Channel struct {
	ID        string    `json:"channel_id" parquet:"channel_id"`
	Kind      string    `json:"kind" parquet:"kind"`
	Name      string    `json:"name,omitzero" parquet:"name,optional"`
	Topic     string    `json:"topic,omitzero" parquet:"topic,optional"`
	Region    string    `json:"region" parquet:"region"`
	CreatedBy string    `json:"created_by,omitzero" parquet:"created_by,optional"`
	Created   time.Time `json:"created" parquet:"created,timestamp(microsecond)"`
	Deleted   time.Time `json:"deleted,omitzero" parquet:"deleted,optional,timestamp(microsecond)"`
	Temporary bool      `json:"temporary,omitzero" parquet:"temporary"`
}

// Member is one stay of a user in a channel.
type Member struct {
	ChannelID string    `json:"channel_id" parquet:"channel_id"`
	UserID    string    `json:"user_id" parquet:"user_id"`
	UserName  string    `json:"user_name,omitzero" parquet:"user_name,optional"`
	UserEmail string    `json:"user_email,omitzero" parquet:"user_email,optional"`
	JoinedSeq int64     `json:"joined_seq" parquet:"joined_seq"`
	Joined    time.Time `json:"joined" parquet:"joined,timestamp(microsecond)"`
	LeftSeq   int64     `json:"left_seq,omitzero" parquet:"left_seq,optional"`
	Left      time.Time `json:"left,omitzero" parquet:"left,optional,timestamp(microsecond)"`
}

// User returns whose stay it is.
func (m *Member) User() Person { return Person{m.UserID, m.UserName, m.UserEmail} }

// Person is a user, with what their profile says.
type Person struct{ ID, Name, Email string }

// Display returns their name, or else their id.
func (p Person) Display() string { return cmp.Or(p.Name, p.ID) }

// String returns their name with their id and email.
func (p Person) String() string {
	switch {
	case p.Name != "" && p.Email != "":
		return p.Name + " (" + p.ID + ", " + p.Email + ")"
	case p.Name != "":
		return p.Name + " (" + p.ID + ")"
	case p.Email != "":
		return p.ID + " (" + p.Email + ")"
	}
	return p.ID
}
