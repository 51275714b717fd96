package shard

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// reservedBytes of requests can wait for a shard however loaded the others are.
	reservedBytes = 64 << 10
	// About what a request, and each block of a message, cost beyond their content.
	requestBytes = 1 << 10
	blockBytes   = 64
)

// Replier is told a command's outcome, exactly once, on the shard's goroutine, so
// it must not block. Frames that it adds to out go ahead of the command's events.
type Replier interface {
	Reply(out *fanout.Batch, result channel.Result, err error)
}

// Request is one command for one channel.
type Request struct {
	Channel store.ChannelID
	Command channel.Command
	Replier Replier
	// Abandoned, if not nil, is closed once nobody waits for the outcome. The command
	// should then go no further: its caller may since have asked for the opposite.
	Abandoned <-chan struct{}

	// When the loop took it, in ticks and by the meter.
	tick    int
	arrival time.Duration
	// The digests of the command's keys, or zero.
	key, afterKey store.KeyDigest
}

// Cost returns about how many bytes the request holds.
func (r *Request) Cost() int {
	cost := requestBytes
	switch command := r.Command.(type) {
	case *channel.Post:
		cost += contentCost(command.Request.Text, command.Request.Blocks, command.Request.Metadata) + len(command.Files)*requestBytes
	case *channel.Edit:
		edit := command.Request
		cost += contentCost(*cmp.Or(edit.Text, new("")), *cmp.Or(edit.Blocks, new([]protocol.RawJSON)), edit.Metadata)
	case *channel.Create:
		cost += len(command.Request.Members) * protocol.MaxIDBytes
	case *channel.AddMembers:
		cost += len(command.Users) * protocol.MaxIDBytes
	}
	return cost
}

func contentCost(text string, blocks []protocol.RawJSON, metadata protocol.RawJSON) int {
	cost := len(text) + len(metadata)
	for _, block := range blocks {
		cost += len(block) + blockBytes
	}
	return cost
}

// inbox is how other goroutines reach a shard's loop.
// Overflow: a request that the gauge sheds is refused, never queued. Peeks and
// completions each have a goroutine behind them, which bounds them.
type inbox struct {
	wake    chan struct{} // capacity 1; only the loop receives
	load    *overload.Gauge
	pending atomic.Int64 // bytes taken and not answered

	mu     sync.Mutex // guards the fields below
	mail   mail
	closed bool

	spare mail // owned by the loop
}

type mail struct {
	requests    []*Request
	peeks       []*peek
	completions []func()
}

func newInbox(load *overload.Gauge) *inbox { return &inbox{load: load, wake: make(chan struct{}, 1)} }

func (in *inbox) submit(requests []*Request) error {
	if in.load.Sheds(overload.Commands) && in.pending.Load() >= reservedBytes {
		return overload.Refusal()
	}
	return in.add(requests)
}

func (in *inbox) add(requests []*Request) error {
	for _, r := range requests {
		r.digestKeys()
	}
	return in.post(func(m *mail) {
		for _, r := range requests {
			in.count(r.Cost())
		}
		m.requests = append(m.requests, requests...)
	})
}

func (in *inbox) answered(r *Request) { in.count(-r.Cost()) }

func (in *inbox) count(bytes int) {
	in.pending.Add(int64(bytes))
	in.load.Add(bytes)
}

// complete runs f on the loop, unless that has ended.
func (in *inbox) complete(f func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.mail.completions = append(in.mail.completions, f)
	wake.Poke(in.wake)
}

func (in *inbox) post(add func(*mail)) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return ErrNotOwner
	}
	add(&in.mail)
	wake.Poke(in.wake)
	return nil
}

func (in *inbox) isOpen() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.closed
}

// close refuses all later requests and peeks.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// drain runs the completions and hands over the rest, in order of arrival.
func (in *inbox) drain(onRequest func(*Request), onPeek func(*peek)) {
	in.mu.Lock()
	taken := in.mail
	in.mail = in.spare
	in.mu.Unlock()
	in.spare = mail{
		completions: consume(taken.completions, func(f func()) { f() }),
		requests:    consume(taken.requests, onRequest),
		peeks:       consume(taken.peeks, onPeek),
	}
}

// consume visits items and returns the slice emptied, for reuse.
func consume[T any](items []T, visit func(T)) []T {
	for _, item := range items {
		visit(item)
	}
	clear(items)
	return items[:0]
}
