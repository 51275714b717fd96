package uplink

import (
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// pinned reports whether the session stays with its core although another is now
// the better choice. Otherwise two cores would each hold a watch for it.
func (s *session) pinned() bool { return s.watch != nil && s.core.serving() }

// moveWatch ends a session's watch of presence on the core that it is leaving, and
// repeats it to the next, so that its client need not know that cores come and go.
func (u *Uplink) moveWatch(s *session, from *coreLink) {
	var watch protocol.WatchFrame
	if s.watch == nil || s.dismissed || s.closed || protocol.UnmarshalRequest(s.watch, &watch) != nil {
		return
	}
	// If the link has gone, that core ends the watch when it is back.
	if from.knows(s) {
		from.Send(link.Route{Stream: uint64(s.ID)}, wire.Kind_KIND_FRAME, &wire.Frame{Session: uint64(s.ID), Frame: watchOf(nil)})
	}
	u.carry(s, frame{bytes: watchOf(watch.UserIDs)})
}

func watchOf(users []string) []byte {
	// The ids were decoded from JSON, so they can be encoded.
	frame, _ := protocol.Marshal(&protocol.WatchFrame{Header: protocol.Header{Type: protocol.TypePresence, Background: true}, UserIDs: users})
	return frame
}
