package uplink

import (
	"bytes"
	"slices"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// frameOverheadBytes is charged for each frame, so that tiny ones are bounded too.
const frameOverheadBytes = 128

// frame is a client's frame, kept until a core reports it settled.
type frame struct {
	number uint64
	bytes  []byte
	trace  string
	again  bool // it was on a link that dropped
}

func (f frame) cost() int { return len(f.bytes) + frameOverheadBytes }

// Frame implements [relay.Link].
func (u edgeSide) Frame(id relay.SessionID, data []byte) { u.TracedFrame(id, data, "") }

// TracedFrame implements [relay.TracedLink].
func (u edgeSide) TracedFrame(id relay.SessionID, data []byte, trace string) {
	f := frame{bytes: bytes.Clone(data), trace: trace}
	u.mu.Lock()
	defer u.mu.Unlock()
	s := u.table.sessions[id]
	if s == nil || s.dismissed || s.closed {
		return
	}
	u.carry(s, f)
	if len(data) <= protocol.MaxWatchBytes && protocol.TypeOf(data) == protocol.TypePresence {
		s.watch = f.bytes
	}
}

func (u *Uplink) carry(s *session, f frame) {
	if s.heldBytes+f.cost() > u.cfg.SessionBytes || u.heldBytes+f.cost() > u.cfg.TotalBytes {
		u.dismiss(s, protocol.Errorf(protocol.CodeOverloaded, "too many frames are waiting for a core"))
		return
	}
	u.lastFrame++
	f.number = u.lastFrame
	s.frames = append(s.frames, f)
	u.charge(s, f.cost())
	u.forward(s)
}

func (u *Uplink) charge(s *session, bytes int) {
	s.heldBytes += bytes
	u.heldBytes += bytes
}

// forward sends a session's unsent frames if it can. A session changes core only
// when it has none on a live link, so two cores never race for its order.
func (u *Uplink) forward(s *session) {
	if s.sent == len(s.frames) {
		return
	}
	if s.sent == 0 && (s.core == nil || s.routedAt != u.routing && !s.pinned()) {
		s.core, s.routedAt = u.choose(s.workspace, s.User, nil), u.routing
	}
	if s.core == nil || !s.core.serving() || !s.core.knows(s) {
		if _, already := u.waiting[s]; !already && s.sent == 0 {
			u.waiting[s] = u.now
		}
		return
	}
	delete(u.waiting, s)
	for _, f := range s.frames[s.sent:] {
		u.outgoing.Session, u.outgoing.Number, u.outgoing.Frame = uint64(s.ID), f.number, f.bytes
		u.outgoing.Again, u.outgoing.Trace = f.again, f.trace
		// If the link is dropping, all that was sent on it is about to be sent again.
		s.core.Send(link.Route{Stream: uint64(s.ID)}, wire.Kind_KIND_FRAME, &u.outgoing)
	}
	u.outgoing.Frame = nil
	s.sent = len(s.frames)
}

// settlement is a core's word that it has finished with a frame.
type settlement struct {
	session relay.SessionID
	number  uint64
}

func (u *Uplink) settle(from *coreLink, settled settlement) {
	s := u.table.sessions[settled.session]
	if s == nil || s.core != from {
		return
	}
	i := slices.IndexFunc(s.frames[:s.sent], func(f frame) bool { return f.number == settled.number })
	if i < 0 {
		return
	}
	u.charge(s, -s.frames[i].cost())
	// Frames mostly settle oldest first, so it is the older ones that are moved.
	copy(s.frames[1:], s.frames[:i])
	s.frames[0] = frame{}
	if s.frames, s.sent = s.frames[1:], s.sent-1; len(s.frames) == 0 {
		s.frames = nil
	}
	u.forward(s)
	u.removeIfDone(s)
}

// reroute takes back what was unsettled on a link that has gone, or held for one
// whose state has changed, and sends it wherever it can now go.
func (u *Uplink) reroute(l *coreLink) {
	u.routing++
	gone := !slices.Contains(u.links, l)
	for _, s := range u.table.sessions {
		leaving := s.core == l && (gone || !l.serving())
		if leaving && gone {
			for i := range s.sent {
				s.frames[i].again = true
			}
			s.core, s.sent = nil, 0
		}
		if leaving {
			u.moveWatch(s, l)
		}
		u.forward(s)
	}
}

func (u *Uplink) expireWaiting() {
	for s, since := range u.waiting {
		if u.now-since >= u.cfg.CoreWait {
			delete(u.waiting, s)
			u.charge(s, -s.heldBytes)
			s.frames = nil
			u.dismiss(s, errNoCore())
			u.removeIfDone(s)
		}
	}
}
