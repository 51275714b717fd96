package rsmf

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

const (
	// A file ends at maxEvents, which is Relativity's advice, or when its events take maxWeight of memory.
	maxEvents, maxWeight = 10_000, 24 << 20
	// maxAttached keeps a file under 2 GB, base64 and all.
	maxAttached = 1 << 30
	// unknownUser stands where the schema needs a participant and the export has none.
	unknownUser = "(unknown)"
	absentText  = "[This message is not in the export.]"
)

// day is one file while it is gathered.
type day struct {
	*record.Conversation
	zone        *time.Location
	first, last time.Time
	firstSeq    int64

	events   []*event
	messages map[int64]*event
	// users are those whom events name, in order, and attached the paths of their files.
	users         []string
	named         map[string]bool
	attached      []string
	attachedBytes int64
	transcript    []byte
	line          []byte // scratch
	weight        int
}

func newDay(c *record.Conversation, first *record.Event, zone *time.Location) *day {
	return &day{Conversation: c, zone: zone, first: first.Time, firstSeq: first.Seq, messages: make(map[int64]*event), named: make(map[string]bool)}
}

// takes reports whether e belongs in this file.
func (d *day) takes(e *record.Event) bool {
	const broughtAlong = 2 // a message, and its root
	attached := d.attachedBytes
	for _, file := range e.Files {
		attached += file.Size
	}
	return e.Time.YearDay() == d.first.YearDay() && e.Time.Year() == d.first.Year() &&
		len(d.events)+len(e.UserIDs)+1+broughtAlong <= maxEvents && d.weight < maxWeight && (attached <= maxAttached || len(e.Files) == 0)
}

func (d *day) user(id string) string {
	if id != "" && !d.named[id] {
		d.named[id], d.users = true, append(d.users, id)
	}
	return id
}

func (d *day) put(kind, id, user string, at time.Time) *event {
	added := &event{ID: id, Type: kind, Conversation: d.ID, Participant: d.user(user), Timestamp: at}
	d.events = append(d.events, added)
	return added
}

func idOf(seq int64) string { return strconv.FormatInt(seq, 10) }

func (e *event) standFor(seq int64) {
	if len(e.seqs) > 0 {
		e.seqs = append(e.seqs, ' ')
	}
	e.seqs = strconv.AppendInt(e.seqs, seq, 10)
}

func (d *day) add(ctx context.Context, e *record.Event) (err error) {
	d.last, d.weight = e.Time, d.weight+e.Weight()
	var action string
	var subject *event
	if e.Type == protocol.TypeMessage {
		subject, err = d.addMessage(ctx, e)
	} else if action, err = record.Action(ctx, d.Source, e); err == nil && e.MessageSeq != 0 {
		subject, err = d.addChange(ctx, e, action)
		action += " (message " + idOf(e.MessageSeq) + ")"
	} else if err == nil {
		subject = d.addNotice(e, action)
	}
	if err != nil {
		return err
	}
	subject.standFor(e.Seq)
	d.transcribe(e, action)
	return nil
}

func (d *day) transcribe(e *record.Event, action string) {
	line := append(e.Time.AppendFormat(d.line[:0], time.RFC3339), ' ')
	line = append(append(append(line, idOf(e.Seq)...), ' '), e.User().Display()...)
	if action != "" {
		line = append(append(line, ' '), action...)
	}
	if e.Text != "" {
		line = append(append(line, ": "...), e.Text...)
	}
	for _, file := range e.Files {
		line = append(append(append(line, " ["...), file.Name...), ']')
	}
	d.line, d.transcript = line, append(append(d.transcript, indenter.Replace(string(line))...), "\r\n"...)
}

// indenter keeps a later line of a message from passing for another's entry in the transcript.
var indenter = strings.NewReplacer("\r\n", "\r\n\t", "\n", "\r\n\t", "\r", "\r\n\t", "\v", "\r\n\t", "\f", "\r\n\t", "\u0085", "\r\n\t", "\u2028", "\r\n\t", "\u2029", "\r\n\t")

func (d *day) addMessage(ctx context.Context, e *record.Event) (*event, error) {
	var parent string
	if e.ThreadSeq != 0 {
		root, err := d.message(ctx, e.ThreadSeq, e.ThreadTS)
		if err != nil {
			return nil, err
		}
		parent = root.ID
	}
	m := d.put("message", idOf(e.Seq), e.UserID, e.Time)
	d.messages[e.Seq], m.Parent, m.Body, m.Deleted = m, parent, e.Text, e.DeletedTS != ""
	m.Custom.add("ts", e.TS)
	m.Custom.add("original_ts", e.OriginalTS)
	m.Custom.add("actor_id", e.ActorID)
	m.Custom.add("blocks", string(e.Blocks))
	m.Custom.add("metadata", string(e.Metadata))
	if e.Edited {
		m.Custom.add("edited", "true")
	}
	if m.Deleted {
		m.Custom.add("deleted_by", e.DeletedBy)
		m.Custom.add("deleted_at", record.TimeOf(e.DeletedTS, d.zone).Format(time.RFC3339Nano))
	}
	for _, file := range e.Files {
		if file.Path == "" || d.attachedBytes+file.Size > maxAttached {
			m.Custom.add("attachment_elsewhere", fmt.Sprintf("%s, %d bytes: %s", file.Name, file.Size, cmp.Or(file.Path, "id "+file.ID)))
			continue
		}
		d.attached, d.attachedBytes = append(d.attached, file.Path), d.attachedBytes+file.Size
		m.Attachments = append(m.Attachments, attachment{ID: path.Base(file.Path), Display: file.Name, Size: file.Size})
	}
	return m, nil
}

// message returns one that this file has, or else brings it along.
func (d *day) message(ctx context.Context, seq int64, ts string) (m *event, _ error) {
	if m = d.messages[seq]; m != nil {
		return m, nil
	}
	earlier, err := d.EventAt(ctx, seq)
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		earlier = &record.Event{Seq: seq, TS: ts, Time: record.TimeOf(ts, d.zone), Text: absentText}
	}
	d.weight += earlier.Weight()
	if m, err = d.addMessage(ctx, earlier); err == nil {
		m.Custom.add("context", "true")
	}
	return m, err
}

// addChange makes an edit, deletion, reaction or pin a field of its message.
func (d *day) addChange(ctx context.Context, e *record.Event, action string) (*event, error) {
	m, err := d.message(ctx, e.MessageSeq, e.MessageTS)
	if err != nil {
		return nil, err
	}
	user := d.user(cmp.Or(e.UserID, unknownUser))
	name := "event " + idOf(e.Seq)
	m.Custom.add(name, e.Time.Format(time.RFC3339Nano)+" "+user+" "+action)
	switch e.Type { //nolint:exhaustive // the rest are only noted
	case protocol.TypeMessageDeleted:
		m.Deleted = true
	case protocol.TypeReactionAdded, protocol.TypeReactionRemoved:
		m.react(e.Emoji, user, e.Type == protocol.TypeReactionAdded)
	case protocol.TypeMessageEdited:
		if e.PreviousEdit != m.lastEdit {
			previous, err := d.EventAt(ctx, e.PreviousEdit)
			if err != nil {
				return nil, err
			}
			m.Body = cmp.Or(previous, &record.Event{Text: absentText}).Text
		}
		d.weight += len(m.Body)
		m.Edits = append(m.Edits, edit{Participant: user, Timestamp: e.Time, Previous: m.Body, New: e.Text})
		m.Body, m.lastEdit = e.Text, e.Seq
		m.Custom.add(name+" blocks", string(e.Blocks))
		m.Custom.add(name+" metadata", string(e.Metadata))
	}
	return m, nil
}

func (e *event) react(emoji, user string, added bool) {
	i := slices.IndexFunc(e.Reactions, func(r reaction) bool { return r.Value == emoji })
	if i < 0 {
		i, e.Reactions = len(e.Reactions), append(e.Reactions, reaction{Value: emoji})
	}
	r := &e.Reactions[i]
	if added {
		r.Participants = append(r.Participants, user)
	} else {
		r.Participants = slices.DeleteFunc(r.Participants, func(other string) bool { return other == user })
	}
	if r.Count = len(r.Participants); r.Count == 0 {
		e.Reactions = slices.Delete(e.Reactions, i, i+1)
	}
}

// addNotice adds a change of the channel or its members, and returns the first event that it makes.
func (d *day) addNotice(e *record.Event, action string) *event {
	first, kind := len(d.events), "join"
	if e.Type == protocol.TypeMemberRemoved {
		kind = "leave"
	}
	moves := e.Type == protocol.TypeMembersAdded || e.Type == protocol.TypeMemberRemoved
	if !moves || len(e.UserIDs) == 0 {
		notice := d.put("history", idOf(e.Seq), e.UserID, e.Time)
		notice.Body = action
		notice.Custom.add("settings", string(e.Settings))
	}
	for i := 0; i < len(e.UserIDs) && (moves || e.Type == protocol.TypeChannelCreated); i++ {
		move := d.put(kind, idOf(e.Seq)+"."+strconv.Itoa(i+1), e.UserIDs[i], e.Time)
		move.Custom.add("by", e.UserID)
		move.Custom.add("new_owner", e.OwnerID)
	}
	return d.events[first]
}
