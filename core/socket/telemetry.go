package socket

import (
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// Measure switches telemetry on, before any edge connects.
func (s *Server) Measure(n *telemetry.Node) {
	s.telemetry, s.errors = n, n.Errors("socket")
	s.commands = telemetry.NewCounters(n, "commands_total", "Frames from clients.", "type",
		protocol.TypeSend, protocol.TypeEdit, protocol.TypeDelete, protocol.TypeReact, protocol.TypePin, protocol.TypeTyping,
		protocol.TypeReceipt, protocol.TypeSync, protocol.TypePresence, protocol.TypeActive, protocol.TypeCall, protocol.TypePing)
}

// errorFrame returns a refusal for one of a [Sessions]' addresses, and counts it.
func errorFrame(to directory.Address, id *int64, err error) *protocol.ErrorFrame {
	frame := protocol.NewErrorFrame(id, err)
	to.Edge.(*Sessions).errors.Count(frame.Code)
	return frame
}

// tracedSend is a send with a span, which lasts until its answer.
type tracedSend struct {
	shard.Replier
	span telemetry.Span
}

func (t tracedSend) Reply(out *fanout.Batch, result channel.Result, err error) {
	t.span.End(err)
	t.Replier.Reply(out, result, err)
}

func (s *session) startTracedSend(parent string, caller channel.Caller, pending *pendingSend) error {
	span := s.telemetry.Follow(parent, "send")
	caller.Trace = span.Context()
	err := s.Chat.StartSend(caller, &pending.frame.SendRequest, tracedSend{pending, span})
	if err != nil {
		span.End(err)
	}
	return err
}
