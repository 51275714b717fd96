package chat

import (
	"maps"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
)

// amend applies an event to the earlier messages that it is about. Events say how things
// stand afterwards, so applying a run of them twice does no harm.
func (r *room) amend(event *protocol.Event) {
	if root := r.message(event.ThreadTS); root != nil && event.ThreadNow != nil {
		root.Thread = *event.ThreadNow
	}
	message := r.message(event.MessageTS)
	switch {
	case event.Type == protocol.TypeTruncated && event.Reason == protocol.TruncatedExpired:
		r.drop(func(e *protocol.Event) bool { return event.FromSeq <= e.Seq && e.Seq <= event.Seq })
	case message == nil:
	case event.Type == protocol.TypeMessageEdited:
		message.Text, message.Blocks, message.EditedTS = event.Text, event.Blocks, event.TS
	case event.Type == protocol.TypeReactionAdded, event.Type == protocol.TypeReactionRemoved:
		message.Reactions = withCount(message.Reactions, event.Emoji, uint64(event.Count))
	case event.Type == protocol.TypeMessageDeleted:
		*message = protocol.Message{Seq: message.Seq, TS: message.TS, ExpiresTS: message.ExpiresTS, Thread: message.Thread, Deleted: true}
	}
	if event.Type == protocol.TypeMessageDeleted {
		r.drop(func(e *protocol.Event) bool { return e.Deleted && e.ReplyCount == 0 })
	}
}

func withCount(reactions []protocol.Reaction, emoji string, count uint64) []protocol.Reaction {
	if at := slices.IndexFunc(reactions, func(r protocol.Reaction) bool { return r.Emoji == emoji }); at >= 0 {
		reactions[at].Count = count
	} else {
		reactions = append(reactions, protocol.Reaction{Emoji: emoji, Count: count})
	}
	return slices.DeleteFunc(reactions, func(r protocol.Reaction) bool { return r.Count == 0 })
}

func (r *room) drop(gone func(*protocol.Event) bool) {
	r.events = slices.DeleteFunc(r.events, func(e protocol.Event) bool { return gone(&e) })
}

// setAlarm sees that there is a sweep by a time.
func (m *model) setAlarm(at time.Time) tea.Cmd {
	if !m.alarm.IsZero() && !at.Before(m.alarm) {
		return nil
	}
	m.alarm = at
	return tea.Tick(time.Until(at), func(now time.Time) tea.Msg {
		return change(func() tea.Cmd {
			if !m.alarm.Equal(at) {
				return nil // an earlier alarm took its place, and set the next
			}
			m.alarm = time.Time{}
			return m.sweep(now)
		})
	})
}

// sweep removes the messages that have expired, of which no event tells, and the users
// who have stopped typing.
func (m *model) sweep(now time.Time) tea.Cmd {
	var cmds []tea.Cmd
	var next time.Time
	over := func(until time.Time) bool {
		if until.After(now) && (next.IsZero() || until.Before(next)) {
			next = until
		}
		return !until.After(now)
	}
	for _, r := range m.rooms {
		maps.DeleteFunc(r.typing, func(_ string, until time.Time) bool { return over(until) })
		before := len(r.events)
		r.drop(func(e *protocol.Event) bool { return e.ExpiresTS != 0 && over(e.ExpiresTS.Time()) })
		if len(r.events) < before && r.info.UnreadCount > 0 {
			cmds = append(cmds, m.fetchInfo(r))
		}
	}
	if !next.IsZero() {
		cmds = append(cmds, m.setAlarm(next))
	}
	return tea.Batch(cmds...)
}
