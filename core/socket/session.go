package socket

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxReceiptsInFlight bounds one session's receipts that have no outcome yet. It is
// enough to mark every channel read at once.
const maxReceiptsInFlight = 4096

// reloadEvery is how often a session that is in use has its device noted.
const reloadEvery = time.Hour

// session is one connected device. Its frames come one at a time.
type session struct {
	*Server
	address  directory.Address
	identity protocol.Identity
	issuedAt int64
	device   string
	from     string
	opened   protocol.TS

	mu sync.Mutex // guards the fields from here to the next group
	// workspace and person are set before any frame is handled. Until then frames are
	// parked, as many as the edge lets a session have unsettled.
	workspace *workspace.Workspace
	parked    []inbound
	loading   bool
	// recording is closed once the latest frame that goes in the audit log has been started.
	recording chan struct{}
	// loaded is when the last load began, and active when the user was last noted.
	loaded, active protocol.TS

	person   atomic.Pointer[people.Person]
	ended    atomic.Pointer[error] // why it has left the directory
	watch    atomic.Pointer[presence.Watch]
	receipts atomic.Int32 // in flight
	calls    atomic.Int32 // in flight
	syncs    syncQueue
}

// inbound is a frame from the device. The fields are those of [relay.Frame].
type inbound struct {
	frame   []byte
	key     string
	again   bool
	trace   string
	settled func()
	// act is set if the frame's start is in the audit log.
	act *audit.Act
}

func (s *session) user() people.ID { return people.IDOf(s.identity) }

func (s *session) bearer() protocol.Bearer {
	return protocol.Bearer{Identity: s.identity, IssuedAt: s.issuedAt}
}

func (s *session) receive(in inbound) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workspace == nil && !s.loading {
		s.take(s.Workspaces.Cached(s.identity.Workspace), s.People.Cached(s.user()))
	}
	now := s.Chat.Now()
	if !s.loading && (s.workspace == nil || !s.person.Load().Current() || now.Sub(s.loaded.Time()) > reloadEvery) {
		s.loading, s.loaded = true, protocol.TSOf(now)
		s.Go(s.load)
	}
	if s.workspace != nil {
		s.settleIfRefused(in, s.handle(in, now))
		return
	}
	in.frame = bytes.Clone(in.frame)
	s.parked = append(s.parked, in)
}

// take needs mu. It does nothing unless both are there.
func (s *session) take(tenant *workspace.Workspace, person *people.Person) {
	if tenant == nil || person == nil {
		return
	}
	if s.workspace == nil { // it is read without mu from here on
		s.workspace = tenant
	}
	s.person.Store(person)
	s.dismissFor(person.Refusal(s.bearer()))
}

// load reads what frames need. Only those before the first load wait for it.
func (s *session) load(ctx context.Context) {
	tenant, err := s.Workspaces.Get(ctx, s.identity.Workspace)
	var person *people.Person
	if err == nil {
		person, err = s.People.Get(ctx, s.user())
	}
	if err == nil {
		defer s.People.NoteDevice(ctx, s.user(), person, s.device)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.take(tenant, person)
	for _, in := range s.parked {
		if err != nil {
			s.settleIfRefused(in, err)
		} else {
			s.settleIfRefused(in, s.handle(in, s.Chat.Now()))
		}
	}
	s.parked, s.loading = nil, false
}

func (s *session) settleIfRefused(in inbound, err error) {
	if err != nil {
		s.refuse(protocol.HeaderOf(in.frame).ID, err)
		in.settled()
	}
}

func (s *session) caller() channel.Caller {
	caller := s.person.Load().Caller(s.identity, s.workspace)
	caller.Device = s.device
	return caller
}

func (s *session) reply(frame any) { fanout.Send(s.address, fanout.AppendFrame(nil, frame)) }

func (s *session) refuse(id *int64, err error) {
	s.reply(errorFrame(s.address, id, s.Chat.Refusal(err)))
}

// handle starts on a frame without blocking and sees that it is settled, or else
// returns why it is refused.
func (s *session) handle(in inbound, now time.Time) error {
	if reason := s.endedBy(); reason != nil && !errors.Is(reason, errClosed) {
		s.dismissFor(reason)
		return reason
	}
	kind := protocol.TypeOf(in.frame)
	s.commands.Count(kind)
	if kind == protocol.TypePing {
		return s.ping(in) // a user who is over the limit is still connected
	}
	if err := s.Limiter.Allow(s.identity, len(in.frame)); err != nil {
		return err
	}
	s.noteActivity(kind, in.frame, now)
	if audit.CoversChanges(s.identity.Role) && s.record(kind, in) {
		return nil
	}
	return s.start(kind, in)
}

func (s *session) start(kind protocol.FrameType, in inbound) error {
	switch kind {
	case protocol.TypeSend:
		return s.send(in)
	case protocol.TypeReceipt:
		return s.receipt(in)
	case protocol.TypeSync:
		return s.sync(in)
	case protocol.TypePresence:
		return s.replaceWatch(in)
	case protocol.TypeActive:
		return s.acknowledge(in)
	case protocol.TypeCall:
		return s.call(in)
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
	act     *audit.Act
	settled func()
}

func (s *session) send(in inbound) error {
	pending := &pendingSend{to: s.address, act: in.act, settled: in.settled}
	if err := protocol.UnmarshalRequest(in.frame, &pending.frame); err != nil {
		return err
	}
	caller := s.caller()
	caller.RelayKey = in.key
	if in.trace != "" {
		return s.startTracedSend(in.trace, caller, pending)
	}
	return s.Chat.StartSend(caller, &pending.frame.SendRequest, pending)
}

// Reply implements shard.Replier.
func (p *pendingSend) Reply(out *fanout.Batch, result channel.Result, err error) {
	p.act.EndSoon(result.TS, err)
	out.AfterFlush(p.settled)
	if err != nil {
		out.Reply(p.to, errorFrame(p.to, p.frame.ID, err))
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
