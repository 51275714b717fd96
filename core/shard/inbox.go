package shard

import (
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxPendingBytes bounds the requests that a shard has taken and not answered.
	maxPendingBytes = 64 << 20
	// requestBytes is about what a request costs beyond its content.
	requestBytes = 1 << 10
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
	// Bytes is about the size of the command's content.
	Bytes int

	tick int // when the loop took it
	// The digests of a post's idempotency_key and after_key, where it has them.
	key, afterKey store.KeyDigest
}

// inbox is how other goroutines reach a shard's loop.
// Overflow: a request past maxPendingBytes is refused, never queued. Peeks and
// completions each have a goroutine behind them, which bounds them.
type inbox struct {
	wake    chan struct{} // capacity 1; only the loop receives
	pending atomic.Int64  // bytes taken and not answered

	mu     sync.Mutex // guards the fields below
	mail   mail
	closed error

	spare mail // owned by the loop
}

type mail struct {
	requests    []*Request
	peeks       []*peek
	completions []func()
}

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1)} }

func (in *inbox) submit(r *Request) error {
	if in.pending.Load() >= maxPendingBytes {
		return protocol.Errorf(protocol.CodeOverloaded, "too many writes are waiting")
	}
	return in.post(func(m *mail) {
		in.pending.Add(int64(r.Bytes + requestBytes))
		m.requests = append(m.requests, r)
	})
}

func (in *inbox) answered(r *Request) { in.pending.Add(-int64(r.Bytes + requestBytes)) }

// complete runs f on the loop, unless the shard has halted.
func (in *inbox) complete(f func()) {
	_ = in.post(func(m *mail) { m.completions = append(m.completions, f) })
}

func (in *inbox) post(add func(*mail)) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed != nil {
		return in.closed
	}
	add(&in.mail)
	signal(in.wake)
	return nil
}

func (in *inbox) close(reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = reason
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

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default: // a wake-up is already pending
	}
}
