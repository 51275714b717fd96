package socket

import (
	"net"
	"os"
	"time"
)

// noConn is the net.Conn of a bare connection. Its methods only fail.
var noConn net.Conn = new(net.TCPConn)

// makeBare keeps the descriptor and lets go of the net package's connection, which costs a
// quarter of a session's memory, and has the runtime's poller woken for all input too.
func (c *conn) makeBare() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiter != nil {
		return
	}
	if fd, err := duplicate(c.fd); err == nil {
		_ = c.Conn.Close() // the duplicate keeps the socket open
		c.Conn, c.fd = noConn, fd
	}
}

// waitingWriter returns a writer that waits for the peer, until Close.
func (c *conn) waitingWriter() (DeadlineWriter, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, net.ErrClosed
	case c.waiter != nil:
	case c.Conn == noConn:
		c.waiter = os.NewFile(uintptr(c.fd), "socket")
	default:
		c.waiter = c.Conn
	}
	return c.waiter, nil
}

// SetWriteDeadline is called by TLS, from a writer.
func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.SetWriteDeadline(t)
}

// wakeReader makes a read, or the poller, meet the end of input.
func (c *conn) wakeReader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Conn != noConn {
		_ = c.SetReadDeadline(time.Now())
		_ = c.tcp().CloseRead()
	} else if !c.closed {
		_ = closeRead(c.fd)
	}
}

// CloseWrite also lets net/http end a refused request without a reset.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Conn == noConn && !c.closed {
		return closeWrite(c.fd)
	}
	return c.tcp().CloseWrite()
}

func (c *conn) Close() error {
	c.mu.Lock()
	again, waiter, tcp := c.closed, c.waiter, c.Conn
	c.closed = true
	c.mu.Unlock()
	switch {
	case waiter != nil:
		return waiter.Close()
	case tcp == noConn && !again:
		return closeDescriptor(c.fd)
	default:
		return tcp.Close()
	}
}
