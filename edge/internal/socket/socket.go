package socket

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
)

// waitingReadBytes is the buffer of a reader that has a goroutine to itself.
const waitingReadBytes = 4 << 10

// Receiver gets what a socket reads. Calls come one at a time.
type Receiver interface {
	// Receive may change p but not keep it.
	Receive(p []byte)
	// MayWait reports whether Receive could still wait for something. Until it is
	// false, the socket keeps a goroutine of its own.
	MayWait() bool
	// Ended is the last call, made after the socket has closed.
	Ended()
}

// Socket is a connection that has left net/http. Send, Drain and CloseWrite may be
// called by one goroutine at a time, and Abort by any.
type Socket struct {
	conn     *conn
	tls      *tls.Conn // nil for a plain connection
	poller   *Poller
	receiver Receiver
}

// TakeOver adopts a hijacked connection that came from a [Listener], directly or
// through crypto/tls. With a nil poller it uses only the net package.
func TakeOver(hijacked net.Conn, poller *Poller) Socket {
	s := Socket{poller: poller}
	if secure, ok := hijacked.(*tls.Conn); ok {
		s.tls, hijacked = secure, secure.NetConn()
	}
	s.conn = hijacked.(*conn)
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.takenOver, s.conn.fd = true, noDescriptor
	if raw, err := s.conn.tcp().SyscallConn(); err == nil && poller != nil {
		_ = raw.Control(func(fd uintptr) { s.conn.fd = int(fd) }) // on failure the net package does the work
	}
	return s
}

// Serve passes early, the bytes that net/http read ahead, and then all further
// input to receiver. It returns when the socket ends or the poller has it.
func (s *Socket) Serve(early []byte, receiver Receiver) {
	s.receiver = receiver
	if !s.readUntilPolled(early) {
		s.end()
	}
}

func (s *Socket) readUntilPolled(early []byte) (polled bool) {
	borrowed := buffer.Get(waitingReadBytes)
	defer borrowed.Release()
	buf := borrowed.B[:cap(borrowed.B)]

	s.receiver.Receive(early)
	for s.conn.fd == noDescriptor || s.receiver.MayWait() {
		if s.readOnce(buf) != nil {
			return false
		}
	}
	// The poller cannot see what TLS has read ahead, so that is taken first.
	s.conn.polled = true
	s.conn.makeBare()
	return s.readAvailable(buf, 0) && s.poller.add(s) == nil
}

// readAvailable reads up to about budget bytes from the kernel, and all that TLS
// holds, without waiting. It reports whether the socket is still open.
func (s *Socket) readAvailable(buf []byte, budget int) (open bool) {
	s.conn.readBudget = budget
	for {
		if err := s.readOnce(buf); err != nil {
			return errors.Is(err, wouldBlock{})
		}
	}
}

func (s *Socket) readOnce(buf []byte) error {
	var source io.Reader = s.conn
	if s.tls != nil {
		source = s.tls
	}
	n, err := source.Read(buf)
	if n > 0 {
		s.receiver.Receive(buf[:n])
	}
	return err
}

func (s *Socket) end() {
	_ = s.conn.Close()
	s.receiver.Ended()
}

// Send writes p without waiting and does not keep it. If sent is false, some of it
// is in the backlog and the caller must Drain.
func (s *Socket) Send(p []byte) (sent bool, err error) {
	if s.tls == nil {
		return s.conn.flush(p)
	}
	if _, err := s.tls.Write(p); err != nil {
		return false, err
	}
	return s.conn.flush(nil)
}

// Drain waits until the kernel has the backlog. It fails if the peer accepts
// nothing for the length of stall.
func (s *Socket) Drain(stall time.Duration) error {
	backlog := s.conn.takeBacklog()
	if backlog == nil {
		return nil
	}
	defer backlog.Release()
	waiter, err := s.conn.waitingWriter()
	if err != nil {
		return err
	}
	return WriteAll(waiter, backlog.B, stall)
}

// CloseWrite tells the peer that nothing more is coming. It never waits.
func (s *Socket) CloseWrite() {
	// Errors are of no use here: the reader meets whatever went wrong.
	if s.tls != nil {
		_ = s.tls.CloseWrite()
		_, _ = s.conn.flush(nil)
	}
	_ = s.conn.CloseWrite()
}

// Abort makes the reader end the socket. It never waits.
func (s *Socket) Abort() {
	s.conn.aborted.Store(true)
	s.conn.wakeReader()
}

// DeadlineWriter is a stream whose writes can time out.
type DeadlineWriter interface {
	io.Writer
	SetWriteDeadline(time.Time) error
}

// WriteAll writes p, for as long as w accepts some of it in every period of stall.
func WriteAll(w DeadlineWriter, p []byte, stall time.Duration) error {
	for {
		if err := w.SetWriteDeadline(time.Now().Add(stall)); err != nil {
			return err
		}
		n, err := w.Write(p)
		if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		p = p[n:]
	}
}
