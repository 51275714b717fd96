// Package socket drives TCP connections, plain or TLS, with no goroutine and no
// buffer for one that is idle.
//
// Invariant: once a connection is taken over, only its reader closes it, and it
// does so under the lock that writes hold. Anyone else calls Abort, which wakes
// the reader. So no system call ever meets a descriptor that has been reused.
package socket

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxBacklogBytes is more than any one Send leaves behind. Only a peer that makes
// TLS answer it without end, and reads nothing, can reach it; that fails the write.
const maxBacklogBytes = 2 * protocol.MaxQueueBytes

var errBacklogFull = errors.New("too many bytes are waiting for the peer")

// wouldBlock is temporary, which makes crypto/tls keep its state for another try.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "the socket is not ready" }
func (wouldBlock) Timeout() bool   { return true }
func (wouldBlock) Temporary() bool { return true }

// Listener accepts connections that [TakeOver] can take from net/http.
type Listener struct{ *net.TCPListener }

// Accept returns the next connection.
func (l Listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: tcp}, nil
}

// conn is the layer beneath TLS. It is an ordinary connection until taken over.
type conn struct {
	// The reader changes these two, with mu held, when it makes the connection bare.
	net.Conn
	fd int // set by TakeOver; noDescriptor if only net.Conn's methods may be used

	aborted atomic.Bool

	// The reader owns these.
	polled     bool // whether Read must not wait
	readBudget int  // bytes that Read may still take before the next readiness

	mu        sync.Mutex // guards the fields below, and fd against closing
	takenOver bool
	closed    bool
	backlog   *buffer.Buffer // written but not yet given to the kernel; nil if none
	// waiter takes writes that wait. It is nil until there is one, and then owns fd.
	waiter interface {
		DeadlineWriter
		io.Closer
	}
}

const noDescriptor = -1

func (c *conn) tcp() *net.TCPConn { return c.Conn.(*net.TCPConn) }

// Read never waits once the connection is polled. A short read shows that the
// kernel has no more, which saves the call that would only say so.
func (c *conn) Read(p []byte) (int, error) {
	switch {
	case c.aborted.Load():
		return 0, net.ErrClosed
	case !c.polled:
		return c.Conn.Read(p)
	case c.readBudget <= 0:
		return 0, wouldBlock{}
	}
	n, err := readNow(c.fd, p)
	if c.readBudget -= n; n < len(p) {
		c.readBudget = 0
	}
	return n, err
}

// Write only adds to the backlog once the connection is taken over, so that many
// TLS records leave in one system call.
func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	if !c.takenOver {
		c.mu.Unlock()
		return c.Conn.Write(p)
	}
	defer c.mu.Unlock()
	if err := c.keep(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// keep adds p to the backlog. The caller holds mu.
func (c *conn) keep(p []byte) error {
	switch {
	case len(p) == 0:
		return nil
	case c.backlog == nil:
		c.backlog = buffer.Get(len(p))
	case len(c.backlog.B) > maxBacklogBytes:
		return errBacklogFull
	case len(p) > cap(c.backlog.B)-len(c.backlog.B):
		larger := buffer.Get(len(c.backlog.B) + len(p))
		larger.B = append(larger.B, c.backlog.B...)
		c.backlog.Release()
		c.backlog = larger
	}
	c.backlog.B = append(c.backlog.B, p...)
	return nil
}

// flush offers the kernel the backlog and then p, in one call that does not wait.
// What it does not take stays in the backlog.
func (c *conn) flush(p []byte) (sent bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return false, net.ErrClosed
	case c.fd == noDescriptor:
		return false, c.keep(p)
	case c.backlog != nil:
		if err := c.keep(p); err != nil {
			return false, err
		}
		waiting := c.backlog
		defer waiting.Release()
		p, c.backlog = waiting.B, nil
	}
	n, err := writeNow(c.fd, p)
	if err != nil {
		return false, err
	}
	return n == len(p), c.keep(p[n:])
}

func (c *conn) takeBacklog() *buffer.Buffer {
	c.mu.Lock()
	defer c.mu.Unlock()
	backlog := c.backlog
	c.backlog = nil
	return backlog
}
