//go:build cluster

package clustertest

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// rawTick is how soon a raw device redials, and repeats a sync that fell short.
	rawTick = 100 * time.Millisecond
	// syncPatience is how long it waits for a sync's answer before it asks again.
	syncPatience = 6 * time.Second
)

// rawDevice does the least that the protocol allows, so that nothing hides a fault of the
// server's. It sends without idempotency keys and never repeats a send. It syncs
// everything only after ready and resync, and one channel when it is shown a gap there.
type rawDevice struct {
	t           *testing.T
	user, token string
	// edges are tried in turn.
	edges  []*launcher.Node
	ledger *ledger
	got    *received
	outbox chan string

	connects, resyncs, syncs atomic.Int64
	// missing is what the latest whole sync named.
	missing atomic.Pointer[[]string]
}

// startRawDevice returns once the device has its channels' history. It runs until the test ends.
func (c *cluster) startRawDevice(user string, ledger *ledger, channels []string, edges ...*launcher.Node) *rawDevice {
	c.t.Helper()
	d := &rawDevice{
		t: c.t, user: user, token: c.token(user), edges: edges,
		ledger: ledger, got: newReceived(channels), outbox: make(chan string, 2*len(channels)),
	}
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	running.Go(func() {
		attempts := 0
		every(c.t.Context(), rawTick, func() {
			d.connect(c.t.Context(), d.edges[attempts%len(d.edges)])
			attempts++
		})
	})
	await(c.t, user+" to sync", func() error {
		if d.missing.Load() == nil {
			return fmt.Errorf("it has connected %d times", d.connects.Load())
		}
		return nil
	})
	return d
}

// send queues one message for a channel, unless too many wait for a connection.
func (d *rawDevice) send(channel string) {
	select {
	case d.outbox <- channel:
	default:
	}
}

// connect runs one connection to its end.
func (d *rawDevice) connect(ctx context.Context, edge *launcher.Node) {
	conn, _, err := websocket.Dial(ctx, "ws://"+edge.Listen+protocol.ConnectPath, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return
	}
	conn.SetReadLimit(protocol.MaxQueueBytes)
	messages := make(chan []byte)
	go func() {
		defer close(messages)
		for {
			_, message, err := conn.Read(ctx)
			if err != nil {
				return
			}
			messages <- message
		}
	}()
	s := &rawSession{rawDevice: d, ctx: ctx, conn: conn, seen: map[string]uint64{}}
	s.run(messages)
}

// rawSession is one connection. A send's id is its number in the ledger, and a sync's is negative.
type rawSession struct {
	*rawDevice
	ctx  context.Context
	conn *websocket.Conn
	// stream is empty until ready.
	stream string
	// seen is the highest seq shown in each channel, whether or not it came in turn.
	seen map[string]uint64
	// syncAll says that a whole sync is owed.
	syncAll bool
	// asked is the sync that has no answer yet, if any.
	asked   *protocol.SyncFrame
	askedAt time.Time
}

// run returns once messages is closed.
func (s *rawSession) run(messages <-chan []byte) {
	defer func() { _ = s.conn.CloseNow() }()
	ticker := time.NewTicker(rawTick)
	defer ticker.Stop()
	s.write(protocol.HelloFrame{Header: protocol.Header{Type: protocol.TypeHello}, Token: s.token})
	for {
		var outbox <-chan string
		if s.stream != "" {
			outbox = s.outbox
		}
		select {
		case message, open := <-messages:
			if !open {
				return
			}
			for line := range bytes.Lines(message) {
				s.handle(line)
			}
		case channel := <-outbox:
			number, request := s.ledger.begin(s.stream, s.user, channel)
			s.write(protocol.SendFrame{Header: protocol.Header{Type: protocol.TypeSend, ID: new(int64(number))}, SendRequest: request})
		case <-ticker.C:
			s.syncIfOwed()
		}
	}
}

func (s *rawSession) handle(line []byte) {
	header := protocol.HeaderOf(line)
	answersSync := s.asked != nil && header.ID != nil && *header.ID == *s.asked.ID
	switch header.Type {
	case protocol.TypeReady:
		s.stream, s.syncAll = fmt.Sprintf("%s/%d", s.user, s.connects.Add(1)), true
	case protocol.TypeResync:
		s.resyncs.Add(1)
		s.syncAll = true
	case protocol.TypeAck:
		ack := decode[protocol.AckFrame](s.t, line)
		s.ledger.ack(int(*ack.ID), ack.Seq, ack.TS)
	case protocol.TypeError:
		if refusal := decode[protocol.ErrorFrame](s.t, line); !refusal.Retryable() {
			s.t.Errorf("%s was refused for good: %s", s.user, line)
		}
		if answersSync {
			s.abandonSync()
		}
	case protocol.TypeSynced:
		if answersSync {
			s.synced(decode[protocol.SyncedFrame](s.t, line))
		}
	case protocol.TypeReceipt:
	default:
		event := decode[protocol.Event](s.t, line)
		s.seen[event.ChannelID] = max(s.seen[event.ChannelID], event.Seq)
		if event.Seq == s.got.cursors()[event.ChannelID]+1 {
			s.got.add(event)
		}
	}
}

func (s *rawSession) syncIfOwed() {
	if s.asked != nil {
		if time.Since(s.askedAt) < syncPatience {
			return
		}
		s.abandonSync()
	}
	request := protocol.SyncFrame{Cursors: map[string]uint64{}, Partial: !s.syncAll}
	for channel, cursor := range s.got.cursors() {
		if s.syncAll || s.seen[channel] > cursor {
			request.Cursors[channel] = cursor
		}
	}
	if len(request.Cursors) > 0 {
		request.Header = protocol.Header{Type: protocol.TypeSync, ID: new(-s.syncs.Add(1))}
		s.asked, s.askedAt, s.syncAll = &request, time.Now(), false
		s.write(request)
	}
}

func (s *rawSession) synced(page protocol.SyncedFrame) {
	if len(page.LostChannels) > 0 {
		s.t.Errorf("%s was told that it had lost %v", s.user, page.LostChannels)
	}
	if !s.asked.Partial {
		s.syncAll = s.syncAll || len(page.MissingRegions) > 0
	}
	if page.HasMore {
		s.askedAt = time.Now()
		s.write(protocol.SyncFrame{Header: s.asked.Header, More: true})
		return
	}
	if !s.asked.Partial {
		s.missing.Store(&page.MissingRegions)
	}
	s.asked = nil
}

func (s *rawSession) abandonSync() {
	s.syncAll = s.syncAll || !s.asked.Partial
	s.asked = nil
}

func (s *rawSession) write(frame any) {
	line, err := protocol.Marshal(frame)
	if err != nil {
		s.t.Error(err)
	}
	_ = s.conn.Write(s.ctx, websocket.MessageText, line) // a failed write ends the connection, which the reader sees
}

func decode[T any](t *testing.T, line []byte) (frame T) {
	if err := protocol.Unmarshal(line, &frame); err != nil {
		t.Errorf("%v: %s", err, line)
	}
	return frame
}
