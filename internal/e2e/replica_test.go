package e2e

import (
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// replica is one channel as a device knows it from events and receipts alone.
type replica struct {
	// joined is the event that added the user. The replica knows nothing before it.
	joined, seq, read uint64
	messages          map[protocol.TS]*protocol.Message
}

func (r *replica) apply(user string, event protocol.Event) {
	r.seq = event.Seq
	target := r.messages[event.MessageTS]
	if root := r.messages[event.ThreadTS]; root != nil && event.ThreadNow != nil {
		repliers := root.ReplyUserIDs
		if root.Thread = *event.ThreadNow; event.Type == protocol.TypeMessage {
			if root.ReplyUserIDs = repliers; !slices.Contains(repliers, event.UserID) {
				root.ReplyUserIDs = append(root.ReplyUserIDs, event.UserID)
			}
		}
	}
	switch {
	case event.Type == protocol.TypeMessage:
		if r.messages[event.TS] = &event.Message; event.UserID == user && event.ThreadTS == 0 {
			r.read = max(r.read, event.Seq)
		}
	case target == nil:
	case event.Type == protocol.TypeMessageEdited:
		target.Text, target.Blocks, target.Metadata, target.EditedTS = event.Text, event.Blocks, event.Metadata, event.TS
	case event.Type == protocol.TypeMessageDeleted:
		*target = protocol.Message{ChannelID: target.ChannelID, Seq: target.Seq, TS: target.TS, Deleted: true, Thread: target.Thread}
	case event.Type == protocol.TypePinAdded:
		target.PinnedBy = event.UserID
	case event.Type == protocol.TypePinRemoved:
		target.PinnedBy = ""
	default:
		react(target, event)
	}
}

func react(m *protocol.Message, event protocol.Event) {
	i := slices.IndexFunc(m.Reactions, func(r protocol.Reaction) bool { return r.Emoji == event.Emoji })
	if i < 0 {
		i, m.Reactions = len(m.Reactions), append(m.Reactions, protocol.Reaction{Emoji: event.Emoji})
	}
	reaction := &m.Reactions[i]
	reaction.UserIDs = slices.DeleteFunc(reaction.UserIDs, func(user string) bool { return user == event.UserID })
	if reaction.Count = uint64(event.Count); event.Type == protocol.TypeReactionAdded {
		reaction.UserIDs = append(reaction.UserIDs, event.UserID)
	}
	m.Reactions = slices.DeleteFunc(m.Reactions, func(r protocol.Reaction) bool { return r.Count == 0 })
}

// list returns a thread, or for zero the top level, oldest first.
func (r *replica) list(thread protocol.TS) (all []protocol.Message) {
	for _, ts := range slices.Sorted(maps.Keys(r.messages)) {
		if m := r.messages[ts]; m.ThreadTS == thread && (!m.Deleted || m.ReplyCount > 0) {
			all = append(all, *m)
		}
	}
	return all
}

// handset is a device that keeps replicas, and can go away and come back.
type handset struct {
	*user
	conn     *dunlin.Conn
	position dunlin.Position
	replicas map[string]*replica
}

func (p *handset) toggle() {
	if p.conn == nil {
		p.conn = p.connect(dunlin.Options{Transport: dunlin.WebSocket, Resume: p.position})
		return
	}
	p.conn.Close()
	p.conn, p.position = nil, p.conn.Position()
}

func (p *handset) apply(update dunlin.Update) {
	switch u := update.(type) {
	case dunlin.Event:
		mine := slices.Contains(u.UserIDs, p.id)
		if mine && (u.Type == protocol.TypeMembersAdded || u.Type == protocol.TypeChannelCreated) {
			p.replica(u.ChannelID).join(u.Seq)
		}
		if p.replica(u.ChannelID).apply(p.id, u.Event); mine && u.Type == protocol.TypeMemberRemoved {
			p.replica(u.ChannelID).joined = 0
		}
	case dunlin.Receipt:
		if r := p.replica(u.ChannelID); u.UserID == p.id && u.Status == protocol.StatusRead {
			r.read = max(r.read, u.Seq)
		}
	case dunlin.ChannelLost:
		p.replica(u.ChannelID).joined = 0
	}
}

func (p *handset) replica(channelID string) *replica {
	if p.replicas[channelID] == nil {
		p.replicas[channelID] = new(replica)
		p.replicas[channelID].join(0)
	}
	return p.replicas[channelID]
}

func (r *replica) join(seq uint64) {
	*r = replica{joined: seq, read: max(r.read, seq), messages: make(map[protocol.TS]*protocol.Message)}
}

// catchUp takes updates until the replicas are of just these channels, and have reached them.
func (p *handset) catchUp(channels []protocol.Channel) {
	want := make(map[string][3]uint64)
	for _, c := range channels {
		want[c.ID] = [...]uint64{c.JoinedSeq, c.Seq, c.LastReadSeq}
	}
	for ctx := bounded(p.t); ; {
		got := make(map[string][3]uint64)
		for id, r := range p.replicas {
			if r.joined != 0 {
				got[id] = [...]uint64{r.joined, r.seq, r.read}
			}
		}
		if maps.Equal(got, want) {
			return
		}
		update, err := p.conn.Next(ctx)
		if err != nil {
			p.t.Fatalf("%s has joined, reached and read %v, want %v: %v", p.id, got, want, err)
		}
		p.apply(update)
	}
}
