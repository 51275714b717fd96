package chat

import (
	"cmp"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// A room drops its oldest events past these counts; scrolling back fetches them again.
const (
	keptEvents         = 500
	keptWhileScrolling = 20_000
)

// room is what the screen knows of one channel.
type room struct {
	// info is as of its Seq, with the counts of unread kept up to date since.
	info protocol.Channel
	// events is a run of the channel's latest, by seq.
	events []protocol.Event
	// complete says that nothing is older than events.
	complete bool
	// fetching counts the pages on their way. They may be older than the events that come
	// meanwhile, so those are kept, to be applied again.
	fetching  int
	meanwhile []protocol.Event
	// typing gives until when each user counts as typing.
	typing map[string]time.Time
	// outgoing holds the user's messages whose events have not come, oldest first.
	outgoing []*outgoing
	// delivered and read give the other members' cursors.
	delivered, read map[string]uint64

	draft string
	// scroll is how many lines lie hidden below the screen.
	scroll int
}

type outgoing struct {
	key, text string
	thread    protocol.TS
	pending   *dunlin.Pending
	// failure is why the server refused it for good.
	failure error
}

func newRoom(channelID string) *room {
	return &room{info: protocol.Channel{ID: channelID}, delivered: map[string]uint64{}, read: map[string]uint64{}, typing: map[string]time.Time{}}
}

// title returns the room's name, safe to print.
func (r *room) title() string {
	if r.info.Kind == protocol.KindDM {
		return "@" + Sanitize(cmp.Or(r.info.PeerID, r.info.CreatedBy))
	}
	return "#" + Sanitize(cmp.Or(r.info.Name, r.info.ID))
}

// setInfo takes a fetched description, which may be older than the events at hand.
func (r *room) setInfo(info protocol.Channel, user string) {
	readSeq := r.info.LastReadSeq
	r.info = info
	r.markRead(readSeq)
	for i := range r.events {
		r.count(&r.events[i], user)
	}
}

// add takes a live event. It reports whether the event is new and is shown.
func (r *room) add(event protocol.Event, user string) bool {
	r.count(&event, user)
	if r.amend(&event); r.fetching > 0 {
		r.meanwhile = append(r.meanwhile, event)
	}
	if event.Type == protocol.TypeMessage {
		delete(r.typing, event.UserID)
	}
	if event.Type == protocol.TypeMessage && event.UserID == user {
		r.outgoing = slices.DeleteFunc(r.outgoing, func(o *outgoing) bool { return o.key == event.IdempotencyKey })
	}
	return (event.Type == protocol.TypeMessage || describe(&event) != "") && r.insert(event)
}

// count brings info up to an event.
func (r *room) count(event *protocol.Event, user string) {
	if event.Seq <= r.info.Seq {
		return
	}
	r.info.Seq = event.Seq
	switch event.Type {
	case protocol.TypeChannelCreated, protocol.TypeChannelUpdated:
		r.info.Name, r.info.ChannelOptions = event.Name, event.ChannelOptions
	case protocol.TypeMembersAdded:
		r.info.MemberCount += uint64(event.Count)
	case protocol.TypeMemberRemoved:
		r.info.MemberCount -= min(uint64(event.Count), r.info.MemberCount)
	case protocol.TypeMessage:
		if event.ThreadTS != 0 || event.Deleted {
			return
		}
		if event.UserID == user {
			r.markRead(event.Seq)
		} else if event.Seq > r.info.LastReadSeq {
			r.info.UnreadCount++
			if protocol.MentionsEveryone(event.Text) || slices.Contains(slices.Collect(protocol.Mentions(event.Text)), user) {
				r.info.MentionCount++
			}
		}
	}
}

// markRead raises the user's read cursor. Short of the head, the counts stay as they are.
func (r *room) markRead(seq uint64) {
	r.info.LastReadSeq = max(r.info.LastReadSeq, seq)
	if seq >= r.info.Seq {
		r.info.UnreadCount, r.info.MentionCount = 0, 0
	}
}

func (r *room) place(seq uint64) (at int, known bool) {
	return slices.BinarySearchFunc(r.events, seq, func(e protocol.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) })
}

// message returns the one with this ts, or nil if it is not at hand.
func (r *room) message(ts protocol.TS) *protocol.Message {
	at, known := slices.BinarySearchFunc(r.events, ts, func(e protocol.Event, ts protocol.TS) int { return cmp.Compare(e.TS, ts) })
	if !known || ts == 0 {
		return nil
	}
	return &r.events[at].Message
}

func (r *room) insert(event protocol.Event) bool {
	at, known := r.place(event.Seq)
	if !known {
		r.events = slices.Insert(r.events, at, event)
	}
	return !known
}

// addFetched takes a page of history, or of a thread.
func (r *room) addFetched(messages []protocol.Message) {
	for _, message := range messages {
		r.insert(protocol.Event{Type: protocol.TypeMessage, Message: message})
	}
	for i := range r.meanwhile {
		r.amend(&r.meanwhile[i])
	}
}

// oldest returns the ts before which history goes on, or zero if nothing is known.
func (r *room) oldest() protocol.TS {
	if len(r.events) == 0 {
		return 0
	}
	return r.events[0].TS
}

// trim waits for a page that is on its way, which would otherwise land across a gap.
func (r *room) trim() {
	limit := keptEvents
	if r.scroll > 0 {
		limit = keptWhileScrolling
	}
	if extra := len(r.events) - limit; extra > 0 && r.fetching == 0 {
		r.events = slices.Delete(r.events, 0, extra)
		r.complete = false
	}
}

// addReceipt takes another member's cursor.
func (r *room) addReceipt(receipt protocol.Receipt) {
	r.delivered[receipt.UserID] = max(r.delivered[receipt.UserID], receipt.Seq)
	if receipt.Status == protocol.StatusRead {
		r.read[receipt.UserID] = max(r.read[receipt.UserID], receipt.Seq)
	}
}

// reached returns the members whose cursor has reached seq, by name.
func reached(cursors map[string]uint64, seq uint64) []string {
	var users []string
	for user, cursor := range cursors {
		if cursor >= seq {
			users = append(users, user)
		}
	}
	slices.Sort(users)
	return users
}
