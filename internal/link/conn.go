package link

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const (
	// beatsPerSilence heartbeats in a row with nothing heard drop a link.
	beatsPerSilence = 8
	// ackExpressBytes of unacknowledged small messages are worth a write of their
	// own. Fewer are acknowledged with the next write or heartbeat.
	ackExpressBytes = 128 << 10
	// After a write the link rests for each message in it, up to a limit. A quiet link
	// has rested before its next message; a busy one gathers more for each write, which
	// costs both ends far more than a message does.
	restPerMessage, longestRest = time.Millisecond, 4 * time.Millisecond
)

// The streams of the link's own messages.
const (
	controlStream = ^uint64(iota)
	callStream
	replyStream
)

// Receiver takes the messages that are not the link's own. Its methods are called
// one at a time, by the link's reader, and must not block.
type Receiver interface {
	// Receive does not keep body. An error drops the link.
	Receive(kind wire.Kind, body []byte) error
	// EndBatch follows the messages that arrived together, and comes before they are
	// acknowledged.
	EndBatch()
	// Dropped is the last call.
	Dropped(cause error)
}

// ignore is the Receiver of a link that carries only calls.
type ignore struct{}

func (ignore) Receive(wire.Kind, []byte) error { return nil }
func (ignore) EndBatch()                       {}
func (ignore) Dropped(error)                   {}

// Conn is one link, from its handshake until it drops. It is never redialled.
type Conn struct {
	peer    Peer
	socket  net.Conn
	input   io.Reader // the socket, after what the handshake read too far
	silence time.Duration
	started time.Time

	alive     context.Context
	kill      context.CancelCauseFunc
	writable  chan struct{}
	released  wake.Signal // the peer has acknowledged more, or the link has dropped
	heard     atomic.Bool // since the last heartbeat
	rtt       atomic.Int64
	calls     pendingCalls
	unwritten atomic.Int64 // messages queued since the last write

	mu       sync.Mutex // guards the fields below
	out      outbox
	read     progress // as far as the Receiver has finished
	reported progress
	probeDue bool
	echoDue  int64
}

func newConn(cfg Config, socket net.Conn, input io.Reader, peer Peer) *Conn {
	c := &Conn{
		peer: peer, socket: socket, input: input, silence: cfg.Silence, started: time.Now(),
		writable: make(chan struct{}, 1),
		out:      outbox{window: cfg.WindowBytes, limit: cfg.QueueBytes},
	}
	c.alive, c.kill = context.WithCancelCause(context.Background())
	return c
}

// Peer returns the node at the other end.
func (c *Conn) Peer() Peer { return c.peer }

// RTT returns the recent round-trip time.
func (c *Conn) RTT() time.Duration { return time.Duration(c.rtt.Load()) }

// Context ends when the link drops, with a cause that wraps [ErrDown].
func (c *Conn) Context() context.Context { return c.alive }

// Drop ends the link without a goodbye, and does not wait. The first cause counts.
func (c *Conn) Drop(cause error) { c.kill(fmt.Errorf("%w: %s: %w", ErrDown, c.peer.Name, cause)) }

// Send queues a message and never waits. It does not keep m. It reports false,
// having queued nothing, if the link is down or drops for want of room.
func (c *Conn) Send(route Route, kind wire.Kind, m wire.Message) bool {
	c.mu.Lock()
	queued := c.alive.Err() == nil && c.out.push(route, kind, m)
	if !queued && c.alive.Err() == nil {
		c.Drop(errOverflow)
	}
	c.mu.Unlock()
	c.unwritten.Add(1)
	wake.Poke(c.writable)
	return queued
}

// Flush waits until the peer has handled all that is queued now.
func (c *Conn) Flush(ctx context.Context) error {
	c.mu.Lock()
	express, bulk := c.out.express.end(), c.out.bulk.end()
	c.mu.Unlock()
	c.probe()
	var dropped error
	if err := c.released.Until(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.out.express.handled >= express && c.out.bulk.handled >= bulk {
			return true
		}
		dropped = context.Cause(c.alive)
		return dropped != nil
	}); err != nil {
		return err
	}
	return dropped
}

// Unacknowledged visits the messages that the peer may not have handled. It is for
// [Receiver.Dropped], when they can no longer change.
func (c *Conn) Unacknowledged(visit func(kind wire.Kind, body []byte) error) error {
	c.mu.Lock()
	express, bulk := c.out.express.held.Bytes(), c.out.bulk.held.Bytes()
	c.mu.Unlock()
	if _, err := splitMessages(express, visit); err != nil {
		return err
	}
	_, err := splitMessages(bulk, visit)
	return err
}

// run reads until the link drops, and returns why.
func (c *Conn) run(receiver Receiver) error {
	var helpers sync.WaitGroup
	helpers.Go(c.write)
	helpers.Go(c.watch)
	in := inbox{visit: func(kind wire.Kind, body []byte) error { return c.dispatch(receiver, kind, body) }}
	for c.alive.Err() == nil {
		err := in.readFrom(c.input)
		c.heard.Store(true)
		receiver.EndBatch()
		if err != nil {
			c.Drop(err)
			break
		}
		c.advance(in.progress)
	}
	helpers.Wait()
	cause := context.Cause(c.alive)
	c.released.Notify()
	receiver.Dropped(cause)
	c.calls.failAll(cause)
	return cause
}

func (c *Conn) dispatch(receiver Receiver, kind wire.Kind, body []byte) error {
	switch kind {
	case wire.Kind_KIND_PULSE:
		return c.onPulse(body)
	case wire.Kind_KIND_REPLY:
		return c.onReply(body)
	case wire.Kind_KIND_GOODBYE:
		return ErrGoodbye
	default:
		return receiver.Receive(kind, body)
	}
}

func (c *Conn) advance(to progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.read = to; c.pulseDue() {
		wake.Poke(c.writable)
	}
}

// pulseDue reports whether a pulse is worth a write of its own. The caller holds mu.
func (c *Conn) pulseDue() bool {
	return c.probeDue || c.echoDue != 0 || c.read.bulkReceived > c.reported.bulkReceived ||
		c.read.expressHandled-c.reported.expressHandled >= ackExpressBytes
}

func (c *Conn) onPulse(body []byte) error {
	var pulse wire.Pulse
	if err := pulse.UnmarshalVT(body); err != nil {
		return err
	}
	if pulse.Echo != 0 {
		// A fall counts at once and a rise slowly, so a stall is not taken for distance.
		sample, old := int64(time.Since(c.started))-pulse.Echo, c.rtt.Load()
		if old != 0 {
			sample = min(sample, old+(sample-old)/8)
		}
		c.rtt.Store(sample)
	}
	defer c.released.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	if pulse.Probe != 0 {
		c.echoDue = pulse.Probe
	}
	err := c.out.acknowledge(&pulse)
	if c.out.sendableBulk() > 0 {
		wake.Poke(c.writable)
	}
	return err
}

func (c *Conn) probe() {
	c.mu.Lock()
	c.probeDue = true
	c.mu.Unlock()
	wake.Poke(c.writable)
}

func (c *Conn) write() {
	var batch []byte
	var rested time.Time
	for {
		select {
		case <-c.writable:
		case <-c.alive.Done():
			return
		}
		time.Sleep(time.Until(rested))
		runtime.Gosched() // whoever is ready to run may have more for this write
		if batch = c.appendBatch(batch[:0]); len(batch) == 0 {
			continue
		}
		rested = time.Now().Add(min(time.Duration(c.unwritten.Swap(0))*restPerMessage, longestRest))
		// A broken socket is the reader's to report: a goodbye may still be in it.
		if _, err := c.socket.Write(batch); err != nil {
			return
		}
		if cap(batch) > keptBufferBytes {
			batch = nil
		}
	}
}

// appendBatch puts the pulse last, so that the answer to a probe covers the batch.
func (c *Conn) appendBatch(b []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	b = c.out.appendNext(b)
	if !c.pulseDue() && (len(b) == 0 || c.read == c.reported) {
		return b
	}
	pulse := &wire.Pulse{ExpressHandled: c.read.expressHandled, BulkHandled: c.read.bulkHandled, BulkReceived: c.read.bulkReceived, Echo: c.echoDue}
	if c.probeDue {
		pulse.Probe = max(int64(time.Since(c.started)), 1)
	}
	c.reported, c.probeDue, c.echoDue = c.read, false, 0
	return appendMessage(b, wire.Kind_KIND_PULSE, pulse, pulse.SizeVT())
}

// watch sends heartbeats, and closes the socket when the link drops. It measures
// silence in its own ticks, not by the clock: a process that was paused missed its
// ticks as well, and so does not blame the peer.
func (c *Conn) watch() {
	defer abort(c.socket)
	ticker := time.NewTicker(c.silence / beatsPerSilence)
	defer ticker.Stop()
	for quiet := 0; quiet < beatsPerSilence; {
		c.probe()
		select {
		case <-ticker.C:
		case <-c.alive.Done():
			return
		}
		if quiet++; c.heard.Swap(false) {
			quiet = 0
		}
	}
	c.Drop(errSilent)
}

// abort closes a socket without TLS's closing alert, which a stalled peer would hold up.
func abort(socket net.Conn) {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	_ = socket.Close()
}
