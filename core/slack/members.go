package slack

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// coming is the first and the last of a user's joins and leaves in one conversation.
type coming struct {
	first, last           int64
	firstJoins, lastJoins bool
}

// movement reports whether a message says that its user joined, or left.
func (h *header) movement() (joins, leaves bool) {
	switch h.Subtype {
	case "channel_join", "group_join":
		return h.User != "", false
	case "channel_leave", "group_leave":
		return false, h.User != ""
	}
	return false, false
}

func (c *conversation) noteComing(h *header, ts int64) {
	joins, leaves := h.movement()
	if (!joins && !leaves) || c.kind == protocol.KindDM {
		return
	}
	if c.comings == nil {
		c.comings = map[string]*coming{}
	}
	known := c.comings[string(h.User)]
	if known == nil {
		known = &coming{ts, ts, joins, joins}
		c.comings[string(h.User)] = known
	}
	if ts < known.first {
		known.first, known.firstJoins = ts, joins
	}
	if ts > known.last {
		known.last, known.lastJoins = ts, joins
	}
}

// listed returns the members that the export lists, sorted. Only they become members here.
func (c *conversation) listed() (users []string) {
	for _, member := range c.Members.value {
		if member != "" {
			users = append(users, string(member))
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// founders returns those who were members before the first message: all who are not first seen joining.
func (c *conversation) founders() []string {
	users := slices.DeleteFunc(c.listed(), func(user string) bool { return c.comings[user] != nil })
	for _, user := range slices.Sorted(maps.Keys(c.comings)) {
		if !c.comings[user].firstJoins {
			users = append(users, user)
		}
	}
	return users
}

// memberMark stands for a user having been put in the channel by any import. It keeps one who
// was since removed from coming back merely because a later export lists them.
func memberMark(user string) uint64 { return markOf("member", 0, user) }

// queueMembers queues an act for each of some users whose mark is new.
func (w *writer) queueMembers(act channel.ImportAct, ts int64, users []string, mark func(user string) uint64) {
	users = slices.DeleteFunc(users, func(user string) bool { return !w.ledger.claim(mark(user)) })
	for chunk := range slices.Chunk(users, channel.ImportedMembers) {
		entry := channel.ImportEntry{Act: act, TS: ts, Users: w.userIDs(chunk)}
		for _, user := range chunk {
			entry.Marks = append(entry.Marks, mark(user))
		}
		w.queue = append(w.queue, entry)
	}
}

// queueUnlisted removes those whom an earlier import put in a channel that is not public, if an
// export with newer messages neither lists them nor tells of their leaving. A range of dates can
// miss a leave, and a workspace can turn such messages off.
func (w *writer) queueUnlisted(ctx context.Context) error {
	listed, info := w.listed(), w.view.Info
	if info == nil || info.Pair != nil || channel.KindOf(info) == protocol.KindPublic || len(listed) == 0 || w.last <= w.ledger.latest() {
		return nil
	}
	named := w.userIDs(slices.AppendSeq(listed, maps.Keys(w.comings)))
	mappedTo := map[string][]string{}
	for user, id := range w.userMap {
		mappedTo[id] = append(mappedTo[id], user)
	}
	var gone []string
	for after, more := "", true; more; {
		members, err := w.Region.Chat.Backend.Members(ctx, w.view.ID, after, protocol.MaxPageItems)
		if err != nil {
			return err
		}
		for _, member := range members {
			after = member.UserId
			_, stays := slices.BinarySearch(named, after)
			for _, user := range append(mappedTo[after], after) {
				if _, imported := w.ledger.marks[memberMark(user)]; imported && !stays && w.userID(user) == after {
					gone = append(gone, user)
				}
			}
		}
		more = len(members) == protocol.MaxPageItems
	}
	w.queueMembers(channel.ImportLeave, w.last, gone, func(user string) uint64 { return markOf("unlisted", w.last, user) })
	return nil
}

// queueMovement queues the join or the leave that a message tells of.
func (w *writer) queueMovement(m *message) {
	joins, leaves := m.movement()
	user := string(m.User)
	if (!joins && !leaves) || w.outdated || w.comings[user] == nil {
		return
	}
	entry := channel.ImportEntry{Act: channel.ImportLeave, TS: m.ts, Users: []string{w.userID(user)}, Marks: []uint64{markOf("move", m.ts, user)}}
	if !w.ledger.claim(entry.Marks[0]) {
		return
	}
	if joins {
		entry.Act, entry.User = channel.ImportJoin, w.userID(string(cmp.Or(m.Inviter, m.User)))
	}
	if w.ledger.claim(memberMark(user)) {
		entry.Marks = append(entry.Marks, memberMark(user))
	}
	w.queue = append(w.queue, entry)
}

// queueSeats makes the channel's members those that the export lists, whatever its messages say.
func (w *writer) queueSeats() {
	listed := w.listed()
	var back, gone []string
	for _, user := range slices.Sorted(maps.Keys(w.comings)) {
		switch _, stays := slices.BinarySearch(listed, user); {
		case stays && !w.comings[user].lastJoins:
			back = append(back, user)
		case !stays && w.comings[user].lastJoins:
			gone = append(gone, user)
		}
	}
	after := func(what string) func(string) uint64 {
		return func(user string) uint64 { return markOf(what, cmp.Or(w.comings[user], &coming{}).last, user) }
	}
	w.queueMembers(channel.ImportLeave, w.last, gone, after("gone"))
	w.queueMembers(channel.ImportJoin, 0, back, after("back"))
	w.queueMembers(channel.ImportSeat, 0, listed, after("seat"))
}
