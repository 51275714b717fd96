package record

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Folder is the files of one part. Several may be open at once.
type Folder interface {
	// Create starts a file, whose path is made of [Slug]s. Its errors come by Close at the latest.
	Create(path string) io.WriteCloser
	// Open reads a file that has been closed.
	Open(path string) io.Reader
}

// Part is where a format writes, and what it may say of the export.
type Part struct {
	Folder
	// Name is the folder's.
	Name                string
	ExportID, Workspace string
	protocol.ExportRequest
	AsOf time.Time
	Zone *time.Location
}

// Source answers what a format needs to know of a channel beyond the rows that it is given.
type Source interface {
	// EventAt returns nil for an event that is not in the export. Its attachments have no path.
	EventAt(ctx context.Context, seq int64) (*Event, error)
	People(ctx context.Context, ids []string) ([]Person, error)
}

// Conversation is a channel whose events are about to be written.
type Conversation struct {
	Channel
	Source
	// Members are sorted by user, then by time.
	Members []Member
	// Continued is set if an earlier part has some of its events.
	Continued bool
}

// Title returns what people would call the channel.
func (c *Conversation) Title() string {
	if c.Kind == string(protocol.KindDM) && len(c.Members) == 2 {
		return c.Members[0].User().Display() + " and " + c.Members[1].User().Display()
	}
	return cmp.Or(c.Name, c.ID)
}

// Writer writes one part in one format.
type Writer interface {
	// Begin comes before each channel's events.
	Begin(ctx context.Context, c *Conversation) error
	// Write is given the next events in order, and may keep them.
	Write(ctx context.Context, events []Event) error
	Close(ctx context.Context) error
}

// Table is a file of rows.
type Table[Row any] interface {
	Write(rows []Row) error
	Close() error
}

// Roster is the tables of channels and of members.
type Roster struct {
	Channels Table[Channel]
	Members  Table[Member]
}

// Add writes a channel's rows, unless an earlier part has them.
func (r Roster) Add(c *Conversation) error {
	if c.Continued {
		return nil
	}
	return errors.Join(r.Channels.Write([]Channel{c.Channel}), r.Members.Write(c.Members))
}

// Close closes both tables.
func (r Roster) Close() error { return errors.Join(r.Channels.Close(), r.Members.Close()) }

// Tables is the [Writer] of a format that is only tables.
type Tables struct {
	Roster Roster
	Events Table[Event]
}

// Begin implements [Writer].
func (t Tables) Begin(_ context.Context, c *Conversation) error { return t.Roster.Add(c) }

// Write implements [Writer].
func (t Tables) Write(_ context.Context, events []Event) error { return t.Events.Write(events) }

// Close implements [Writer].
func (t Tables) Close(context.Context) error { return errors.Join(t.Events.Close(), t.Roster.Close()) }
