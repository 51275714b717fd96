package socket

import (
	"context"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxReceiptsInFlight bounds one session's receipts that have no outcome yet. It is
// enough to mark every channel read at once.
const maxReceiptsInFlight = 4096

// session is one connected device. Its frames come one at a time.
type session struct {
	*Server
	address   directory.Address
	identity  protocol.Identity
	workspace *workspace.Workspace

	receipts atomic.Int32 // in flight
	syncs    syncQueue
}

func (s *session) caller() channel.Caller {
	return channel.Caller{Identity: s.identity, Settings: s.workspace.Settings()}
}

func (s *session) reply(frame any) { fanout.Send(s.address, fanout.AppendFrame(nil, frame)) }

func (s *session) refuse(id *int64, err error) {
	s.reply(protocol.NewErrorFrame(id, s.Chat.Refusal(err)))
}

// handle starts on a frame without blocking, or returns why it is refused.
func (s *session) handle(frame []byte) error {
	kind := protocol.TypeOf(frame)
	if kind == protocol.TypePing {
		return s.ping(frame) // a user who is over the limit is still connected
	}
	if err := s.Limiter.Allow(s.identity); err != nil {
		return err
	}
	switch kind {
	case protocol.TypeSend:
		return s.send(frame)
	case protocol.TypeReceipt:
		return s.receipt(frame)
	case protocol.TypeSync:
		return s.sync(frame)
	default:
		return unknownFrame(frame)
	}
}

// unknownFrame tells a frame that is broken from one that is merely not known.
func unknownFrame(frame []byte) error {
	var loose struct {
		Type protocol.FrameType `json:"type"`
		Rest protocol.RawJSON   `json:",embed"`
	}
	if err := protocol.UnmarshalRequest(frame, &loose); err != nil {
		return err
	}
	if loose.Type == "" {
		return protocol.Errorf(protocol.CodeUnknownFrame, "the frame has no type")
	}
	return protocol.Errorf(protocol.CodeUnknownFrame, "unknown frame type %.40q", loose.Type)
}

func (s *session) ping(frame []byte) error {
	var ping protocol.Header
	if err := protocol.UnmarshalRequest(frame, &ping); err != nil {
		return err
	}
	s.reply(&protocol.Header{Type: protocol.TypePong, ID: ping.ID})
	return nil
}

// pendingSend is a send that waits for its commit.
type pendingSend struct {
	to    directory.Address
	frame protocol.SendFrame
}

func (s *session) send(frame []byte) error {
	pending := &pendingSend{to: s.address}
	if err := protocol.UnmarshalRequest(frame, &pending.frame); err != nil {
		return err
	}
	return s.Chat.StartSend(s.caller(), &pending.frame.SendRequest, pending)
}

// Reply implements shard.Replier.
func (p *pendingSend) Reply(out *fanout.Batch, result channel.Result, err error) {
	if err != nil {
		out.Reply(p.to, protocol.NewErrorFrame(p.frame.ID, err))
		return
	}
	out.Reply(p.to, ack(p.frame.ID, p.frame.ChannelID, result.Seq, result.TS))
}

func ack(id *int64, channelID string, seq uint64, ts protocol.TS) *protocol.AckFrame {
	return &protocol.AckFrame{Header: protocol.Header{Type: protocol.TypeAck, ID: id}, ChannelID: channelID, Seq: seq, TS: ts}
}

// receipt needs no order among frames, because a cursor only rises.
func (s *session) receipt(frame []byte) error {
	var receipt protocol.ReceiptFrame
	if err := protocol.UnmarshalRequest(frame, &receipt); err != nil {
		return err
	}
	if err := receipt.Validate(); err != nil {
		return err
	}
	if s.receipts.Load() >= maxReceiptsInFlight {
		return protocol.Errorf(protocol.CodeOverloaded, "too many receipts are waiting")
	}
	s.receipts.Add(1)
	s.Go(func(ctx context.Context) {
		defer s.receipts.Add(-1)
		moved, err := s.Chat.MoveCursor(ctx, s.caller(), receipt.ChannelID, &receipt.ReceiptRequest)
		if err != nil {
			s.refuse(receipt.ID, err)
		} else if receipt.ID != nil {
			s.reply(ack(receipt.ID, moved.ChannelID, moved.Seq, 0))
		}
	})
	return nil
}
