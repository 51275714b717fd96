package session

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Transport carries one session's frames. Write, Drain and CloseWrite are called
// one at a time; only Drain may wait.
type Transport interface {
	// Write starts to send a batch, which it does not keep. If sent is false, Drain
	// is called next.
	Write(batch *Batch) (sent bool, err error)
	// Drain waits until the last batch is sent, or the reader has ended.
	Drain() error
	// CloseWrite follows the batch that closes the connection.
	CloseWrite()
	// Abort makes the reader stop and call End. It may be called at any time.
	Abort()
	// PingBytes returns control bytes that draw an answer from a live client, or
	// nil if the transport notices a dead client by itself.
	PingBytes() []byte
}

// state only ever rises.
type state uint8

const (
	awaitingHello state = iota
	signingIn           // deliveries are queued, but held back until ready leads them
	live
	flushing  // the close frame is queued, and nothing more will be
	lingering // all is written, or never will be
	ended
)

// Session is one client's connection.
type Session struct {
	// What a delivery touches comes first, to span few cache lines.
	id        relay.SessionID
	hub       *Hub
	transport Transport

	mu       sync.Mutex // guards the fields from here to the next group
	state    state
	writing  bool            // whether a batch is with the transport
	express  bool            // whether anything queued belongs in the express lane
	listed   [laneCount]bool // whether the session is in each lane
	frames   frameQueue
	inFlight int                 // bytes of the batch being written
	control  []byte              // the transport's own bytes, waiting
	next     [laneCount]*Session // guarded instead by whoever holds the lane's list

	claims      token.Claims
	refreshes   []protocol.RefreshFrame // the first is being checked
	closeStatus protocol.CloseCode
	closeReason protocol.Code
	timer       *time.Timer
	deadline    time.Duration // the uptime at which a closing session is aborted

	lastHeard atomic.Int64 // the uptime at the last input
	deaf      atomic.Bool  // set on closing, after which input is discarded

	// The reader owns these.
	lines  lineSplitter
	opened bool             // whether the core knows the session, which then has a seat
	visit  *admission.Visit // until it signs in
	// refreshRate is nil until the first refresh.
	refreshRate *rate.Limiter
}

// unlock releases mu and hands the writers whatever has become due.
func (s *Session) unlock() {
	var due worklist
	s.enlist(&due)
	s.mu.Unlock()
	s.hub.backlog.push(&due)
}

// enlist adds s to due if it needs a writer and has none coming. The caller holds mu.
func (s *Session) enlist(due *worklist) {
	lane := bulkLane
	if s.express {
		lane = expressLane
	}
	if !s.listed[lane] && s.writable() {
		s.listed[lane] = true
		due.extend(lane, s, s)
	}
}

// writable reports whether a writer would find work. The caller holds mu.
func (s *Session) writable() bool {
	if s.writing || s.state > flushing {
		return false
	}
	return s.state == live && s.frames.size > 0 || s.state == flushing || len(s.control) > 0
}

func (s *Session) deliver(frames []byte, lane lane, due *worklist) {
	s.mu.Lock()
	if (s.state == live || s.state == signingIn) && s.makeRoom(len(frames)) {
		s.frames.push(frames)
		s.express = s.express || lane == expressLane
	}
	s.enlist(due)
	s.mu.Unlock()
}

// reply queues a frame of the edge's own.
func (s *Session) reply(frame any) {
	var due worklist
	s.deliver(encode(frame), expressLane, &due)
	s.hub.backlog.push(&due)
}

// SendControl queues bytes that the transport wrote for itself, such as a pong.
// They count toward the queue's cap. It does not keep p.
func (s *Session) SendControl(p []byte) {
	s.mu.Lock()
	defer s.unlock()
	s.queueControl(p)
}

// queueControl is SendControl for a caller that holds mu.
func (s *Session) queueControl(p []byte) {
	if s.state < flushing && s.makeRoom(len(p)) {
		s.control, s.express = append(s.control, p...), true
	}
}

// makeRoom is the overflow rule: a session that cannot hold size more bytes loses
// all that waits and is closed, so nothing follows the gap. The caller holds mu.
func (s *Session) makeRoom(size int) bool {
	if s.frames.size+len(s.control)+s.inFlight+size <= protocol.MaxQueueBytes {
		return true
	}
	s.dropQueued()
	s.closeWith(protocol.Errorf(protocol.CodeSlowReader, "more than %d bytes were waiting for this connection", protocol.MaxQueueBytes))
	return false
}

func (s *Session) dropQueued() {
	s.frames.drop()
	s.control = nil
}

// Close writes what is queued, then a close frame for reason, and ends the
// connection. It never waits, and only the first reason counts.
func (s *Session) Close(reason error) {
	s.mu.Lock()
	defer s.unlock()
	s.closeWith(reason)
}

// closeWith is Close for a caller that holds mu.
func (s *Session) closeWith(reason error) {
	if s.state >= flushing {
		return
	}
	if s.state != live {
		s.frames.drop() // no delivery may go without ready
	}
	frame := protocol.NewCloseFrame(reason)
	s.frames.push(encode(frame))
	s.closeReason = frame.Code
	s.beginClose(frame.CloseCode)
}

// AcceptClose answers a client that has asked to close, and wants nothing more.
func (s *Session) AcceptClose(status protocol.CloseCode) {
	s.mu.Lock()
	defer s.unlock()
	if s.state < flushing {
		s.frames.drop()
		s.beginClose(status)
	}
}

func (s *Session) beginClose(status protocol.CloseCode) {
	s.state, s.closeStatus, s.express = flushing, status, true
	s.deaf.Store(true)
	s.abortAfter(s.hub.cfg.FlushTimeout)
}

// End is the reader's last call, made once the transport can carry no more.
func (s *Session) End() {
	s.mu.Lock()
	s.state = ended
	s.dropQueued()
	s.timer.Stop()
	who, reason := s.claims.Identity, s.closeReason
	s.mu.Unlock()

	s.visit.Leave()
	s.hub.table.remove(s)
	s.hub.metrics.ends.Count(cmp.Or(reason, byClient))
	if s.opened {
		s.hub.seats.free(who)
		s.hub.link.Close(s.id)
	}
	level := slog.LevelDebug
	if reason == protocol.CodeSlowReader {
		level = slog.LevelInfo
	}
	s.hub.cfg.Logger.LogAttrs(context.Background(), level, "connection closed",
		slog.String("workspace", who.Workspace), slog.String("user", who.User), slog.String("reason", string(reason)))
	s.hub.sessions.Done()
}

// encode returns one of the edge's own frames. Only text that is not UTF-8 can
// fail to encode, and the client is then told of an internal error instead.
func encode(frame any) []byte {
	line, err := protocol.AppendFrame(nil, frame)
	if err != nil {
		return encode(protocol.NewErrorFrame(nil, err))
	}
	return line
}
