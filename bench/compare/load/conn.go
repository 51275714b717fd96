//go:build linux

package load

import (
	"bytes"
	"fmt"
	"time"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// Protocol is how to speak to one kind of server.
type Protocol interface {
	Dialect() Dialect
	// Hello signs the user in, and subscribes it to its group.
	Hello(c *Conn)
	// Send posts a text to the user's group.
	Send(c *Conn, text []byte)
	// Decode handles one WebSocket message by calling Ready, Acked, Delivered or Failf. It
	// returns any unfinished tail, which is put before the next message.
	Decode(c *Conn, message []byte) (unfinished []byte)
}

// Dialect is what is fixed about a protocol.
type Dialect struct {
	order.Rules
	Path string
	Op   ws.OpCode
}

// Conn is one user's connection.
type Conn struct {
	User, Group int
	// Sent counts its messages, with the one that is being sent.
	Sent int
	// Latencies is where its deliveries are counted, at first the pool's Deliveries.
	Latencies *Histogram

	pool       *Pool
	socket     *socket // nil while it is not connected
	upgraded   bool
	partial    []byte // an incomplete WebSocket frame
	unfinished []byte // payload that the protocol has not consumed
	unacked    []order.ID
}

// Send posts a message whose latency counts from due.
func (c *Conn) Send(due time.Duration) {
	p := c.pool
	id := p.Ledger.Send(c.User, due)
	c.Sent++
	c.unacked = append(c.unacked, id)
	p.unacked++
	p.text = AppendText(p.text[:0], id, p.TextBytes)
	p.Protocol.Send(c, p.text)
}

// Cursor returns the last seq that the user got, or zero.
func (c *Conn) Cursor() uint64 { return c.pool.Ledger.Cursor(c.User) }

// CutText splits p around the first message text in it.
func (c *Conn) CutText(p []byte) (before, text, after []byte) { return cutText(p, c.pool.TextBytes) }

// Ready reports that the user is signed in, and that the server says it has missed nothing.
func (c *Conn) Ready() {
	c.pool.connecting--
	c.check(c.pool.Ledger.CheckHasAll(c.User))
}

// Acked reports an ack of the oldest send that has none. The seq is zero if the ack gives none.
func (c *Conn) Acked(seq uint64) {
	p := c.pool
	if len(c.unacked) == 0 {
		c.Failf("%w: an ack with no send", order.ErrBroken)
		return
	}
	due, err := p.Ledger.Ack(c.unacked[0], seq)
	c.check(err)
	p.Acks.Add(p.readAt - due)
	c.unacked = c.unacked[:copy(c.unacked, c.unacked[1:])]
	p.unacked--
	if p.OnAck != nil {
		p.OnAck(c)
	}
}

// Delivered reports a delivery. Of its text, only the label is needed.
func (c *Conn) Delivered(text []byte, seq uint64) {
	id, ok := IDOf(text)
	if !ok {
		c.Failf("%w: a message lacks its text", order.ErrBroken)
		return
	}
	due, err := c.pool.Ledger.Deliver(c.User, id, seq)
	c.check(err)
	c.Latencies.Add(c.pool.readAt - due)
}

// Failf ends the run.
func (c *Conn) Failf(format string, args ...any) { c.check(fmt.Errorf(format, args...)) }

func (c *Conn) check(err error) {
	if err != nil && c.pool.err == nil {
		c.pool.err = fmt.Errorf("connection %d: %w", c.User, err)
	}
}

// Writef sends one WebSocket message.
func (c *Conn) Writef(format string, args ...any) {
	p := c.pool
	p.payload = fmt.Appendf(p.payload[:0], format, args...)
	c.write(p.dialect.Op, p.payload)
}

func (c *Conn) write(op ws.OpCode, payload []byte) {
	p := c.pool
	p.frame = wire.AppendFromClient(p.frame[:0], op, payload)
	c.check(c.socket.send(p.frame))
}

// Dial starts to connect and sign in.
func (c *Conn) Dial() {
	p := c.pool
	var err error
	if c.socket, err = dial(p.Address, p.epoll, c.User); err != nil {
		c.Failf("dial: %w", err)
		return
	}
	p.connecting++
	c.check(c.socket.open(p.TLS, p.upgrade))
}

// Drop resets the connection, as a lost network does in the end.
func (c *Conn) Drop() {
	if c.socket != nil {
		c.socket.close()
	}
	c.socket, c.upgraded, c.partial, c.unfinished = nil, false, nil, nil
}

func (c *Conn) read() {
	p := c.pool
	if len(c.partial) > maxFrameBytes {
		c.Failf("a frame is over %d bytes", maxFrameBytes)
		return
	}
	kept := copy(p.plain, c.partial)
	n, err := c.socket.receive(p.plain[kept:], p.encrypted)
	p.readAt = p.Now()
	p.Reads++
	input := p.plain[:kept+n]
	if !c.upgraded {
		input = c.readUpgrade(input)
	}
	if c.upgraded {
		input = c.readFrames(input)
	}
	c.partial = append(c.partial[:0], input...)
	c.check(err)
}

func (c *Conn) readUpgrade(input []byte) (rest []byte) {
	response, rest, whole := bytes.Cut(input, []byte("\r\n\r\n"))
	if !whole {
		return input
	}
	if c.upgraded = bytes.HasPrefix(response, []byte("HTTP/1.1 101")); c.upgraded {
		c.pool.Protocol.Hello(c)
	} else {
		c.Failf("the upgrade was refused: %.80q", response)
	}
	return rest
}

func (c *Conn) readFrames(input []byte) (rest []byte) {
	for {
		op, final, payload, size := wire.Parse(input)
		switch input = input[size:]; {
		case size == 0:
			return input
		case op == ws.OpClose:
			c.Failf("closed by the server: %q", payload)
		case op == ws.OpPing:
			c.write(ws.OpPong, payload)
		case op == ws.OpPong:
		case !final:
			c.unfinished = append(c.unfinished, payload...)
		default:
			if len(c.unfinished) > 0 {
				c.unfinished = append(c.unfinished, payload...)
				payload = c.unfinished
			}
			c.unfinished = append(c.unfinished[:0], c.pool.Protocol.Decode(c, payload)...)
		}
	}
}
