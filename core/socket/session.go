package socket

import (
	"bytes"
	"context"
	"sync"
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
	address  directory.Address
	identity protocol.Identity

	mu sync.Mutex // guards the two fields below
	// workspace is set before any frame is handled. Until then frames are parked, as
	// many as the edge lets a session have unsettled.
	workspace *workspace.Workspace
	parked    []inbound

	receipts atomic.Int32 // in flight
	syncs    syncQueue
}

// inbound is a frame from the device.
type inbound struct {
	frame   []byte
	key     string
	settled func()
}

func (s *session) receive(in inbound) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workspace == nil && s.parked == nil {
		s.workspace = s.Workspaces.Cached(s.identity.Workspace)
	}
	if s.workspace != nil {
		s.settleIfRefused(in, s.handle(in))
		return
	}
	in.frame = bytes.Clone(in.frame)
	if s.parked = append(s.parked, in); len(s.parked) == 1 {
		s.Go(s.loadWorkspace)
	}
}

func (s *session) loadWorkspace(ctx context.Context) {
	tenant, err := s.Workspaces.Get(ctx, s.identity.Workspace)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workspace = tenant
	for _, in := range s.parked {
		if err != nil {
			s.settleIfRefused(in, err)
		} else {
			s.settleIfRefused(in, s.handle(in))
		}
	}
	s.parked = nil
}

func (s *session) settleIfRefused(in inbound, err error) {
	if err != nil {
		s.refuse(protocol.HeaderOf(in.frame).ID, err)
		in.settled()
	}
}

func (s *session) caller() channel.Caller {
	return channel.Caller{Identity: s.identity, Settings: s.workspace.Settings()}
}

func (s *session) reply(frame any) { fanout.Send(s.address, fanout.AppendFrame(nil, frame)) }

func (s *session) refuse(id *int64, err error) {
	s.reply(protocol.NewErrorFrame(id, s.Chat.Refusal(err)))
}

// handle starts on a frame without blocking and sees that it is settled, or else
// returns why it is refused.
func (s *session) handle(in inbound) error {
	kind := protocol.TypeOf(in.frame)
	if kind == protocol.TypePing {
		return s.ping(in) // a user who is over the limit is still connected
	}
	if err := s.Limiter.Allow(s.identity); err != nil {
		return err
	}
	switch kind {
	case protocol.TypeSend:
		return s.send(in)
	case protocol.TypeReceipt:
		return s.receipt(in)
	case protocol.TypeSync:
		return s.sync(in)
	default:
		return s.command(kind, in)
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

func (s *session) ping(in inbound) error {
	var ping protocol.Header
	if err := protocol.UnmarshalRequest(in.frame, &ping); err != nil {
		return err
	}
	s.reply(&protocol.Header{Type: protocol.TypePong, ID: ping.ID})
	in.settled()
	return nil
}

// pendingSend is a send that waits for its commit.
type pendingSend struct {
	to      directory.Address
	frame   protocol.SendFrame
	settled func()
}

func (s *session) send(in inbound) error {
	pending := &pendingSend{to: s.address, settled: in.settled}
	if err := protocol.UnmarshalRequest(in.frame, &pending.frame); err != nil {
		return err
	}
	caller := s.caller()
	caller.RelayKey = in.key
	return s.Chat.StartSend(caller, &pending.frame.SendRequest, pending)
}

// Reply implements shard.Replier.
func (p *pendingSend) Reply(out *fanout.Batch, result channel.Result, err error) {
	out.AfterFlush(p.settled)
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
func (s *session) receipt(in inbound) error {
	var receipt protocol.ReceiptFrame
	if err := protocol.UnmarshalRequest(in.frame, &receipt); err != nil {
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
		defer in.settled()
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
