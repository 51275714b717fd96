//go:build linux

package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/bench/compare/order"
)

const (
	maxFrameBytes = 8 << 20
	readBytes     = 1 << 20
	// eventsPerTurn is small, so that a send that is due, or a favoured socket, waits under a millisecond.
	eventsPerTurn = 32
	// An idle pool naps instead of waiting in epoll. On loopback the server's write would otherwise
	// pay to wake it, as it does for no real client.
	nap = 100 * time.Microsecond

	connectsAtOnce = 100
	patience       = time.Minute
)

var errTimeout = errors.New("timed out")

// Config says whom a pool connects, and to what.
type Config struct {
	Protocol Protocol
	Address  netip.AddrPort
	TLS      *tls.Config // nil for none
	// Sizes has each group's count of members. Users are numbered group by group.
	Sizes     []int
	TextBytes int
	// ExpectedMessages may be exceeded, at the cost of a pause.
	ExpectedMessages int
}

// Counts are what a pool has measured. A scenario resets them once it is warm.
type Counts struct {
	Acks, Deliveries Histogram
	Reads            int64
	// Idle is the time in which the pool had nothing to do.
	Idle time.Duration
}

// Pool is every user of one run. It is not safe for concurrent use.
type Pool struct {
	Config
	Counts
	Conns  []*Conn
	Ledger *order.Ledger
	// OnAck, if set, is called after each ack.
	OnAck func(*Conn)

	dialect         Dialect
	upgrade         []byte
	epoll, favoured int
	hasFavoured     bool
	started         time.Time
	readAt          time.Duration
	err             error

	connecting, unacked int

	events                                 [eventsPerTurn]unix.EpollEvent
	plain, encrypted, text, payload, frame []byte
}

// NewPool returns a pool that has yet to connect.
func NewPool(config Config) (*Pool, error) {
	p := &Pool{
		Config: config, dialect: config.Protocol.Dialect(), started: time.Now(),
		plain: make([]byte, maxFrameBytes+2*readBytes), encrypted: make([]byte, readBytes),
	}
	p.Ledger = order.NewLedger(p.dialect.Rules, config.Sizes, config.ExpectedMessages)
	p.upgrade = fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Key: c2l4dGVlbiBieXRlcyBvaw==\r\nSec-WebSocket-Version: 13\r\n\r\n", p.dialect.Path, config.Address)
	for group, size := range config.Sizes {
		for range size {
			p.Conns = append(p.Conns, &Conn{User: len(p.Conns), Group: group, Latencies: &p.Deliveries, pool: p})
		}
	}
	var err error
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if p.favoured, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, errors.Join(err, unix.Close(p.epoll))
	}
	return p, nil
}

// Close drops every connection.
func (p *Pool) Close() error {
	for _, c := range p.Conns {
		c.Drop()
	}
	return errors.Join(unix.Close(p.epoll), unix.Close(p.favoured))
}

// Now reads the clock by which messages are due.
func (p *Pool) Now() time.Duration { return time.Since(p.started) }

// Connected reports whether all who have dialled are ready.
func (p *Pool) Connected() bool { return p.connecting == 0 }

// Acked reports whether every send has its ack.
func (p *Pool) Acked() bool { return p.unacked == 0 }

// Settled reports whether nothing is in flight.
func (p *Pool) Settled() bool { return p.Acked() && p.Ledger.Owed() == 0 }

// Connect signs every user in, a few at a time.
func (p *Pool) Connect(ctx context.Context) error {
	waiting := p.Conns
	return p.Run(ctx, 0, func() bool {
		for ; p.err == nil && len(waiting) > 0 && p.connecting < connectsAtOnce; waiting = waiting[1:] {
			waiting[0].Dial()
		}
		return p.Connected()
	})
}

// Favour has a connection read in every turn, so that it never waits behind thousands of others.
func (p *Pool) Favour(c *Conn) {
	c.check(c.socket.watch(unix.EPOLL_CTL_DEL))
	c.socket.epoll, p.hasFavoured = p.favoured, true
	c.check(c.socket.watch(unix.EPOLL_CTL_ADD))
}

// Run serves the sockets, and calls step between turns until it returns true. It fails if that
// takes far longer than expected.
func (p *Pool) Run(ctx context.Context, expected time.Duration, step func() (done bool)) error {
	for deadline := p.Now() + expected + patience; p.err == nil && !step(); {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if p.Now() > deadline {
			return fmt.Errorf("%w: %d sign-ins, %d acks and %d deliveries are missing", errTimeout, p.connecting, p.unacked, p.Ledger.Owed())
		}
		served := p.hasFavoured && p.serve(p.favoured)
		if !p.serve(p.epoll) && !served {
			before, length := p.Now(), unix.NsecToTimespec(int64(nap))
			_ = unix.Nanosleep(&length, nil) // a signal only cuts it short
			p.Idle += p.Now() - before
		}
	}
	return p.err
}

func (p *Pool) serve(epoll int) (served bool) {
	n, err := unix.EpollWait(epoll, p.events[:], 0)
	if err != nil && !errors.Is(err, unix.EINTR) {
		p.err = fmt.Errorf("epoll: %w", err)
	}
	for _, event := range p.events[:max(n, 0)] {
		c := p.Conns[event.Fd]
		if event.Events&unix.EPOLLOUT != 0 {
			c.check(c.socket.flush())
		}
		if event.Events != unix.EPOLLOUT {
			c.read()
		}
	}
	return n > 0
}

// Wait serves the sockets for a while.
func (p *Pool) Wait(ctx context.Context, d time.Duration) error {
	end := p.Now() + d
	return p.Run(ctx, d, func() bool { return p.Now() >= end })
}

// Drain waits for all that is in flight. What never comes counts as lost.
func (p *Pool) Drain(ctx context.Context) error {
	err := p.Run(ctx, 0, p.Settled)
	if err == nil || errors.Is(err, errTimeout) {
		return errors.Join(p.Ledger.CheckComplete(), err)
	}
	return err
}
