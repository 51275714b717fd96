package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	setupCalls = 32
	// writeEvery is how often a device writes the frames that have fallen due.
	writeEvery = 20 * time.Millisecond
	// besideEvery is how often it sends a frame of each kind but send.
	besideEvery = time.Second
)

// kind is a kind of work, in the order of shedding.
type kind uint64

const (
	typing kind = iota
	presence
	receipt
	send
	kinds
)

// ticket is a frame's id. It holds the frame's kind, and when it was due.
type ticket uint64

func newTicket(k kind, due time.Duration) ticket {
	return ticket(uint64(due)*uint64(kinds) + uint64(k))
}

func (t ticket) kind() kind { return kind(t) % kinds }

func (t ticket) due() time.Duration { return time.Duration(kind(t) / kinds) }

var filler = strings.Repeat(" words", 31)

// text is the message that a send with this ticket carries.
func (t ticket) text() string { return strconv.FormatUint(uint64(t), 10) + filler }

// device is one of the two members of a group.
type device struct {
	user, peer, channelID string
	// phase, from 0 to 1, keeps devices from all writing at once.
	phase float64
	conn  *wire.Conn
	// acked has each acknowledged send's ticket, by seq. It is the reader's.
	acked   map[uint64]ticket
	lastSeq atomic.Uint64
}

func connect(ctx context.Context, t *target.Target, pairs int) ([]*device, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	admin, err := t.Client("admin", protocol.RoleAdmin, 0)
	if err != nil {
		return nil, err
	}
	users, devices := target.Users(2*pairs), make([]*device, 2*pairs)
	return devices, command.Each(ctx, len(users), setupCalls, func(ctx context.Context, i int) error {
		d := &device{user: users[i], peer: users[i^1], channelID: fmt.Sprint("group-", i/2), phase: float64(i) / float64(len(users)), acked: map[uint64]ticket{}}
		_, err := admin.CreateChannel(ctx, protocol.CreateChannelRequest{ID: d.channelID, Kind: protocol.KindGroup, Members: []string{d.user, d.peer}})
		if err != nil {
			return err
		}
		if d.conn, err = t.Dial(ctx, d.user, 0); err == nil {
			devices[i] = d
		}
		return err
	})
}

func hangUp(devices []*device) {
	for _, d := range devices {
		if d != nil {
			d.conn.Close()
		}
	}
}

// each runs every device at once.
func each(ctx context.Context, devices []*device, do func(context.Context, *device) error) error {
	return command.Each(ctx, len(devices), len(devices), func(ctx context.Context, i int) error {
		defer context.AfterFunc(ctx, devices[i].conn.Close)()
		return do(ctx, devices[i])
	})
}

func (d *device) appendFrame(out []byte, t ticket) []byte {
	switch t.kind() {
	case typing:
		return fmt.Appendf(out, `{"type":"typing","id":%d,"channel_id":"%s"}`+"\n", t, d.channelID)
	case presence:
		return fmt.Appendf(out, `{"type":"presence","id":%d,"user_ids":["%s"]}`+"\n", t, d.peer)
	case receipt:
		return fmt.Appendf(out, `{"type":"receipt","id":%d,"channel_id":"%s","seq":%d,"status":"read"}`+"\n", t, d.channelID, d.lastSeq.Load())
	default:
		return fmt.Appendf(out, `{"type":"send","id":%d,"channel_id":"%s","idempotency_key":"%[1]d","text":"%[1]d%[3]s"}`+"\n", t, d.channelID, filler)
	}
}

// awaitAnswer reads up to the next frame that answers one of the device's own.
func (d *device) awaitAnswer(r *results) error {
	for {
		frame, err := d.conn.Next()
		if err != nil {
			return err
		}
		if wire.Is(frame, protocol.TypeMessage) {
			continue
		}
		id := wire.After(frame, `"id":`)
		t, served := ticket(wire.Number(id)), true
		switch {
		case wire.Is(frame, protocol.TypeError):
			if served = false; id == nil || wire.Number(wire.After(frame, `"retry_after_ms":`)) == 0 {
				return fmt.Errorf("a refusal with no id or no retry_after_ms: %w", wire.Refusal(frame))
			}
		case id == nil:
			continue
		case t.kind() == presence: // a watch that the next overtook is answered with no users
			served = wire.After(frame, `"user_id":`) != nil
		case t.kind() == send:
			d.lastSeq.Store(wire.Number(wire.After(frame, `"seq":`)))
			d.acked[d.lastSeq.Load()] = t
		}
		r.add(t, served)
		return nil
	}
}

// keepInFlight sends a window of messages whenever the last is answered, until the time is up.
func (d *device) keepInFlight(r *results, window int) (err error) {
	var out []byte
	for now := time.Since(r.began); now < r.length && err == nil; now = time.Since(r.began) {
		out = out[:0]
		for i := range window {
			out = d.appendFrame(out, newTicket(send, now+time.Duration(i)))
		}
		err = d.conn.Write(out)
		for i := 0; i < window && err == nil; i++ {
			err = d.awaitAnswer(r)
		}
	}
	return err
}

// offer sends on a fixed schedule, and returns once every frame is answered.
func (d *device) offer(ctx context.Context, r *results, sendsASecond float64) error {
	every := [kinds]time.Duration{besideEvery, besideEvery, besideEvery, time.Duration(float64(time.Second) / sendsASecond)}
	var next [kinds]time.Duration
	frames := 0
	for k, interval := range every {
		next[k] = time.Duration(d.phase * float64(interval))
		frames += int((r.length - next[k] + interval - 1) / interval)
	}
	ctx, cancel := context.WithTimeout(ctx, r.length+stepTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, d.conn.Close)
	group.Go(func() (err error) {
		for i := 0; i < frames && err == nil; i++ {
			err = d.awaitAnswer(r)
		}
		return err
	})
	group.Go(func() (err error) {
		var out []byte
		for now := time.Duration(d.phase * float64(writeEvery)); now < r.length+writeEvery && err == nil; now += writeEvery {
			out = out[:0]
			for k := range kinds {
				for ; next[k] < min(now, r.length); next[k] += every[k] {
					out = d.appendFrame(out, newTicket(k, next[k]))
				}
			}
			if err = command.Sleep(ctx, now-time.Since(r.began)); err == nil && len(out) > 0 {
				err = d.conn.Write(out)
			}
		}
		return err
	})
	return group.Wait()
}
