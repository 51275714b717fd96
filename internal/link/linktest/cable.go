package linktest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/internal/wake"
)

// Cable is a TCP proxy in front of a core's port, for a test to stall, cut and measure.
type Cable struct {
	listener net.Listener
	target   string
	fromCore atomic.Int64

	changed    wake.Signal
	goroutines sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	stalled bool
	cut     bool
	sockets []net.Conn
}

// NewCable forwards to target until the test ends.
func NewCable(t testing.TB, target string) *Cable {
	t.Helper()
	listener, err := net.Listen("tcp", AnyPort)
	Must(t, err)
	c := &Cable{listener: listener, target: target}
	c.goroutines.Go(c.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		c.Cut()
		c.goroutines.Wait()
	})
	return c
}

// Addr is the address to advertise.
func (c *Cable) Addr() string { return c.listener.Addr().String() }

// BytesFromCore counts what the core has sent.
func (c *Cable) BytesFromCore() int64 { return c.fromCore.Load() }

// Stall holds all bytes back, as a paused process would.
func (c *Cable) Stall() { c.set(true, false) }

// Cut closes every connection, losing what was held back, and closes new ones.
func (c *Cable) Cut() { c.set(false, true) }

// Mend undoes Stall and Cut.
func (c *Cable) Mend() { c.set(false, false) }

func (c *Cable) set(stalled, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stalled, c.cut = stalled, cut; cut {
		for _, socket := range c.sockets {
			_ = socket.Close()
		}
		c.sockets = nil
	}
	c.changed.Notify()
}

func (c *Cable) accept() {
	for {
		near, err := c.listener.Accept()
		if err != nil {
			return
		}
		if !c.connect(near) {
			_ = near.Close()
		}
	}
}

func (c *Cable) connect(near net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		return false
	}
	far, err := net.Dial("tcp", c.target)
	if err != nil {
		return false
	}
	c.sockets = append(c.sockets, near, far)
	c.goroutines.Go(func() { c.carry(far, near, new(atomic.Int64)) })
	c.goroutines.Go(func() { c.carry(near, far, &c.fromCore) })
	return true
}

func (c *Cable) carry(to, from net.Conn, count *atomic.Int64) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		_ = c.changed.Until(context.Background(), func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return !c.stalled
		})
		if err != nil {
			return
		}
		count.Add(int64(n))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
