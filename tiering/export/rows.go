package export

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// settings is a channel's, as an event set them.
type settings struct {
	Name string `json:"name,omitzero"`
	protocol.ChannelOptions
	Metadata protocol.RawJSON `json:"metadata,omitzero"`
}

// rowsOf returns the rows of some events, which ascend.
func (c *channelExport) rowsOf(ctx context.Context, events []*store.Event) ([]record.Event, error) {
	if len(events) == 0 {
		return nil, nil
	}
	users := make([]string, len(events))
	for i, event := range events {
		users[i] = c.shown(event.UserId)
	}
	people, err := c.People(ctx, users)
	rows := make([]record.Event, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		err = c.fill(&rows[i], events[i], people[i])
	}
	if err != nil {
		return nil, err
	}
	return rows, c.noteOutcomes(ctx, rows)
}

// shown returns a user's id, unless an access request must not name them.
func (c *channelExport) shown(user string) string {
	if c.AccessRequest && user != c.Users[0] {
		return ""
	}
	return user
}

func (c *channelExport) timeOf(ts int64) time.Time {
	if ts == 0 {
		return time.Time{}
	}
	return protocol.TS(ts).Time().In(c.zone)
}

func tsText(ts int64) string {
	if ts == 0 {
		return ""
	}
	return protocol.TS(ts).String()
}

func (c *channelExport) fill(row *record.Event, e *store.Event, user record.Person) error {
	*row = record.Event{
		ChannelID: c.id, ChannelName: c.info.Name, Seq: int64(e.Seq), TS: tsText(e.Ts), Time: c.timeOf(e.Ts), Type: channel.FrameTypeOf(e),
		UserID: user.ID, UserName: user.Name, UserEmail: user.Email, ActorID: c.shown(e.ActorId), Text: e.Text, Metadata: record.JSON(e.Metadata),
		ThreadSeq: int64(e.ThreadSeq), ThreadTS: tsText(e.ThreadTs), MessageSeq: int64(e.TargetSeq), MessageTS: tsText(e.TargetTs), Emoji: e.Emoji,
		Edited: e.EditedTs != 0, OwnerID: c.shown(e.OwnerId), Imported: e.Imported, OriginalTS: tsText(e.OriginalTs),
	}
	if len(e.Blocks) > 0 {
		row.Blocks = "[" + record.JSON(bytes.Join(e.Blocks, []byte{','})) + "]"
	}
	for _, file := range e.Files {
		row.Files = append(row.Files, record.Attachment{ID: file.Id, Name: file.Name, Size: file.Size, ContentType: file.ContentType})
	}
	if e.Type == store.EventType_MESSAGE_EDITED {
		row.PreviousEdit = int64(e.Previous)
	}
	if channel.Subject(e) == 0 && len(e.UserIds) > 0 { // in a message they are its mentions
		row.UserIDs = slices.DeleteFunc(slices.Clone(e.UserIds), func(id string) bool { return c.shown(id) == "" })
	}
	if e.Info == nil || user.ID != e.UserId {
		return nil
	}
	public := channel.PublicEvent(c.id, e)
	encoded, err := protocol.Marshal(settings{public.Name, public.ChannelOptions, public.Metadata})
	row.Settings = record.JSON(encoded)
	return err
}

// noteOutcomes marks the messages among rows that had been edited or deleted by the point.
func (c *channelExport) noteOutcomes(ctx context.Context, rows []record.Event) error {
	editedSince := make(map[*record.Event]uint64)
	err := c.log.read(ctx, func(h history.Reader) error {
		i := 0
		return h.EachOverlay(ctx, uint64(rows[0].Seq), uint64(rows[len(rows)-1].Seq), func(seq uint64, overlay *store.Overlay) {
			for uint64(rows[i].Seq) < seq {
				i++
			}
			row := &rows[i]
			if uint64(row.Seq) != seq {
				return
			}
			if overlay.Deleted && overlay.DeletedTs <= int64(c.AsOf) {
				row.DeletedTS, row.DeletedBy = tsText(overlay.DeletedTs), c.shown(overlay.DeletedBy)
			}
			if overlay.LastEdit > c.point {
				editedSince[row] = overlay.LastEdit
			} else if overlay.LastEdit != 0 {
				row.Edited = true
			}
		})
	})
	if err == nil && len(editedSince) > 0 {
		_, err = c.log.refresh(ctx)
	}
	for row, seq := range editedSince {
		for seq > c.point && err == nil {
			var edit *store.Event
			edit, err = c.log.first(ctx, span{seq, seq})
			seq = edit.GetPrevious()
		}
		row.Edited = row.Edited || seq != 0
	}
	return err
}

// describe returns the channel, with the stays that touch the dates.
func (c *channelExport) describe(ctx context.Context) (*record.Conversation, error) {
	described := &record.Conversation{Source: c, Channel: record.Channel{
		ID: c.id, Kind: c.info.Kind, Name: c.info.Name, Topic: c.info.Topic, Region: c.Region.Name,
		CreatedBy: c.shown(c.info.CreatedBy), Created: c.timeOf(c.info.CreatedTs), Temporary: c.info.Temporary,
	}}
	if c.info.DeletedTs <= int64(c.AsOf) {
		described.Deleted = c.timeOf(c.info.DeletedTs)
	}
	var only map[string]bool
	if c.AccessRequest {
		only = c.custodians
	}
	stays, err := c.Region.Chat.Stays(ctx, c.log.view, only)
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(slices.Sorted(maps.Keys(stays)), batchEvents) {
		people, err := c.People(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, user := range people {
			described.Members = c.appendStays(described.Members, user, stays[user.ID])
			delete(stays, user.ID)
		}
	}
	return described, nil
}

func (c *channelExport) appendStays(members []record.Member, user record.Person, stays []*store.Stay) []record.Member {
	for _, stay := range stays {
		if stay.JoinedTs > min(int64(c.AsOf), c.coverage.Dates.Through) || (stay.LeftTs != 0 && stay.LeftTs < c.coverage.Dates.From) {
			continue
		}
		member := record.Member{ChannelID: c.id, UserID: user.ID, UserName: user.Name, UserEmail: user.Email, JoinedSeq: int64(stay.JoinedSeq), Joined: c.timeOf(stay.JoinedTs)}
		if stay.LeftTs <= int64(c.AsOf) {
			member.LeftSeq, member.Left = int64(stay.LeftSeq), c.timeOf(stay.LeftTs)
		}
		members = append(members, member)
	}
	return members
}

// People implements [record.Source].
func (c *channelExport) People(ctx context.Context, ids []string) ([]record.Person, error) {
	return c.people.find(ctx, ids)
}

// EventAt implements [record.Source].
func (c *channelExport) EventAt(ctx context.Context, seq int64) (*record.Event, error) {
	event, err := c.log.first(ctx, span{uint64(seq), uint64(seq)})
	switch {
	case isUnreadable(err): // if it is in the scope, the manifest says so where it lies
		return nil, nil
	case event == nil || c.fateOf(event) != protocol.FateExported:
		return nil, err
	}
	rows, err := c.rowsOf(ctx, []*store.Event{event})
	if err != nil {
		return nil, err
	}
	return &rows[0], nil
}
