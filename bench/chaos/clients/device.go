package clients

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A visitor's device stays for up to longestVisit, and asks for the last pageItems events.
	longestVisit = 8 * time.Second
	// A device that lacks an event is owed a resync within this share of the patience.
	auditShare = 4
)

// device listens on one edge. It syncs when it connects and when it is told to, but
// never on a gap, which would hide a loss.
type device struct {
	*Clients
	user string
	edge *launcher.Node
	// wake, with capacity 1, says that a sync is owed.
	wake chan struct{}

	state   sync.Mutex // guards the fields below
	socket  *socket
	cursors map[string]uint64
	early   map[position]bool
	// owed counts the reasons to sync, and paid those that came before the last whole sync.
	owed, paid int
	paidAt     time.Time
}

type position struct {
	channel string
	seq     uint64
}

func newDevice(c *Clients, user string, edge *launcher.Node) *device {
	d := &device{Clients: c, user: user, edge: edge, wake: make(chan struct{}, 1), cursors: map[string]uint64{}, early: map[position]bool{}}
	for _, ch := range c.channels {
		d.cursors[ch.id] = max(ch.reached(), pageItems) - pageItems
	}
	return d
}

func (d *device) stayConnected(ctx context.Context) {
	for ; ctx.Err() == nil; _ = command.Sleep(ctx, retryPause) {
		d.listen(ctx)
	}
}

// keepVisiting connects new devices for a moment each, whose syncs replay what may
// since have been deleted.
func (c *Clients) keepVisiting(ctx context.Context, random *rand.Rand) {
	for command.Sleep(ctx, retryPause) == nil {
		visit, cancel := context.WithTimeout(ctx, time.Duration(random.Int64N(int64(longestVisit))))
		newDevice(c, pick(random, visitors), pick(random, c.edges)).listen(visit)
		cancel()
	}
}

// listen holds one connection until it closes.
func (d *device) listen(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := history.Call{Op: history.Other, Text: "connect", User: d.user, Edge: d.edge.Name, Began: d.record.Now()}
	s := &socket{device: d, closed: make(chan struct{}), waiting: map[int64]chan []byte{}}
	token, err := d.cluster.Token(member(d.user))
	if err == nil {
		s.conn, err = wire.Dial(ctx, d.edge.URL(), token)
	}
	if d.finish(new(call), err); err != nil {
		return
	}
	context.AfterFunc(ctx, s.conn.Close)
	d.owe()
	d.locked(func() { d.socket = s })
	var syncing sync.WaitGroup
	syncing.Go(func() { d.keepSynced(ctx, s) })
	for frame, err := s.conn.Next(); err == nil; frame, err = s.conn.Next() {
		d.complain(ctx, d.receive(s, call, frame))
	}
	d.locked(func() { d.socket = nil })
	close(s.closed)
	cancel()
	syncing.Wait()
}

// receive takes a frame of the connection that call opened.
func (d *device) receive(s *socket, call history.Call, frame []byte) error {
	switch header := protocol.HeaderOf(frame); {
	case header.ID != nil:
		s.answer(*header.ID, slices.Clone(frame))
	case header.Type == protocol.TypeResync:
		call.Text = "resync"
		d.finish(&call, nil)
		d.owe()
	case header.Type != protocol.TypeReceipt && header.Type != protocol.TypeError && header.Type != protocol.TypeThreadState:
		var event protocol.Event
		if err := protocol.Unmarshal(frame, &event); err != nil || event.Seq == 0 {
			return err
		}
		call.Op, call.Text, call.Items = history.Frame, "", []history.Item{history.OfEvent(&event)}
		d.finish(&call, nil)
		d.locked(func() { d.advance(event.ChannelID, event.Seq) })
	}
	return nil
}

func (d *device) advance(channel string, seq uint64) {
	if seq > d.cursors[channel] {
		d.early[position{channel, seq}] = true
	}
	for next := (position{channel, d.cursors[channel] + 1}); d.early[next]; next.seq++ {
		delete(d.early, next)
		d.cursors[channel] = next.seq
	}
}

func (d *device) owe() {
	d.locked(func() { d.owed++ })
	wake.Poke(d.wake)
}

func (d *device) keepSynced(ctx context.Context, s *socket) {
	for ctx.Err() == nil {
		var owed, paid int
		d.locked(func() { owed, paid = d.owed, d.paid })
		switch {
		case owed == paid:
			select {
			case <-d.wake:
			case <-ctx.Done():
			}
		case s.sync(ctx) == nil:
			d.locked(func() { d.paid, d.paidAt = owed, time.Now() })
		default:
			_ = command.Sleep(ctx, retryPause)
		}
	}
}

// audit waits until the device has reached the heads, or has long had no reason to sync.
func (d *device) audit(ctx context.Context, heads map[string]uint64) error {
	call := history.Call{Op: history.Audit, User: d.user, Edge: d.edge.Name, Began: d.record.Now(), Heads: heads}
	began, behind := time.Now(), false
	err := process.Poll(ctx, func() (done bool, _ error) {
		d.locked(func() {
			behind = slices.ContainsFunc(d.channels, func(ch *channel) bool { return d.cursors[ch.id] < heads[ch.id] })
			idle := min(time.Since(began), time.Since(d.paidAt))
			done = !behind || d.socket != nil && d.owed == d.paid && idle > d.Patience/auditShare
		})
		return done, nil
	})
	if d.finish(&call, err); err != nil {
		return fmt.Errorf("wait for %s to connect and sync: %w", d.user, err)
	}
	if behind {
		d.owe() // so that the run can go on
	}
	return nil
}

// connection returns nil if there is none, as for a user with no device.
func (d *device) connection() (s *socket) {
	if d != nil {
		d.locked(func() { s = d.socket })
	}
	return s
}

func (d *device) cursorsNow() (cursors map[string]uint64) {
	d.locked(func() { cursors = maps.Clone(d.cursors) })
	return cursors
}

func (d *device) locked(do func()) {
	d.state.Lock()
	defer d.state.Unlock()
	do()
}
