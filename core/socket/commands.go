package socket

import (
	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/protocol"
)

// pendingCommand is a frame that waits for its channel's owner.
type pendingCommand struct {
	to      directory.Address
	id      *int64
	ref     protocol.MessageRef
	act     *audit.Act
	settled func()
	// quiet is set if a frame with no id gets no answer, not even a refusal.
	quiet bool
}

// Reply implements shard.Replier.
func (p *pendingCommand) Reply(out *fanout.Batch, result channel.Result, err error) {
	p.act.EndSoon(p.ref.TS, err)
	out.AfterFlush(p.settled)
	switch {
	case p.quiet && p.id == nil:
	case err != nil:
		out.Reply(p.to, errorFrame(p.to, p.id, err))
	default:
		out.Reply(p.to, ack(p.id, p.ref.ChannelID, result.Seq, p.ref.TS))
	}
}

// command handles typing, and the frames that change a message.
func (s *session) command(kind protocol.FrameType, in inbound) error {
	c, p := s.caller(), &pendingCommand{to: s.address, act: in.act, settled: in.settled}
	c.RelayKey = in.key
	switch kind {
	case protocol.TypeEdit:
		return withFrame(in, func(f *protocol.EditFrame) error {
			p.id, p.ref = f.ID, f.MessageRef
			return s.Chat.StartEdit(c, p.ref, &f.EditRequest, p)
		})
	case protocol.TypeDelete:
		return withFrame(in, func(f *protocol.DeleteFrame) error {
			p.id, p.ref = f.ID, f.MessageRef
			return s.Chat.StartDelete(c, p.ref, p)
		})
	case protocol.TypeReact:
		return withFrame(in, func(f *protocol.ReactFrame) error {
			p.id, p.ref = f.ID, f.MessageRef
			return s.Chat.StartReact(c, p.ref, f.Emoji, f.Remove, p)
		})
	case protocol.TypePin:
		return withFrame(in, func(f *protocol.PinFrame) error {
			p.id, p.ref = f.ID, f.MessageRef
			return s.Chat.StartPin(c, p.ref, f.Remove, p)
		})
	case protocol.TypeTyping:
		return withFrame(in, func(f *protocol.TypingFrame) error {
			p.id, p.ref.ChannelID, p.quiet = f.ID, f.ChannelID, true
			err := s.Chat.StartTyping(c, f.ChannelID, f.ThreadTS, p)
			if f.ID == nil && protocol.HasCode(err, protocol.CodeOverloaded) {
				in.settled() // saying so would cost as much as passing it on
				return nil
			}
			return err
		})
	default:
		return unknownFrame(in.frame)
	}
}

func withFrame[T any](in inbound, handle func(*T) error) error {
	frame := new(T)
	if err := protocol.UnmarshalRequest(in.frame, frame); err != nil {
		return err
	}
	return handle(frame)
}
