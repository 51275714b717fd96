package socket

import (
	"bytes"
	"context"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/protocol"
)

// actions name each frame that changes something as its route is named, and as the route
// that undoes it is for a frame with remove.
var actions = map[protocol.FrameType][2]string{
	protocol.TypeSend:   {"sendMessage", "sendMessage"},
	protocol.TypeEdit:   {"editMessage", "editMessage"},
	protocol.TypeDelete: {"deleteMessage", "deleteMessage"},
	protocol.TypeReact:  {"addReaction", "removeReaction"},
	protocol.TypePin:    {"pinMessage", "unpinMessage"},
}

// record needs mu. If a frame changes something, it starts on it once that is in the audit
// log, and reports true. Frames are recorded side by side, and started in their order.
func (s *session) record(kind protocol.FrameType, in inbound) bool {
	names, changes := actions[kind]
	if !changes {
		return false
	}
	in.frame = bytes.Clone(in.frame)
	ahead, own := s.recording, make(chan struct{})
	s.recording = own
	s.Go(func(ctx context.Context) {
		defer close(own)
		var frame struct {
			Remove bool `json:"remove"`
		}
		action := names[0]
		if protocol.Unmarshal(in.frame, &frame) == nil && frame.Remove {
			action = names[1]
		}
		parameters, channelIDs := audit.Parameters(nil, in.frame)
		in.act = s.Audit.Describe(s.identity, protocol.AuditEntry{
			Action: action, Request: "frame " + string(kind), Address: s.from, Session: s.id(), Parameters: parameters,
		})
		in.act.Concerns(channelIDs...)
		err := in.act.Start(ctx)
		if ahead != nil {
			<-ahead
		}
		if err == nil {
			if err = s.start(kind, in); err != nil {
				in.act.EndSoon(0, err)
			}
		}
		s.settleIfRefused(in, err)
	})
	return true
}
