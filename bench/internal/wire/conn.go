// Package wire is a WebSocket client that costs as little as it can, for load that
// shares processors with the servers. It neither decodes JSON nor reconnects, and in
// a steady state it allocates nothing.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/protocol"
)

// Conn is one signed-in connection. One goroutine may read while others write or close.
type Conn struct {
	socket  net.Conn
	reader  *bufio.Reader
	message []byte
	unread  []byte // the part of message that Next has yet to return

	writing sync.Mutex // guards out
	out     []byte
}

// Dial connects to the edge at a base URL, and signs in.
func Dial(ctx context.Context, baseURL, token string) (*Conn, error) {
	// An edge says nothing before hello, so the handshake leaves nothing buffered.
	socket, _, _, err := ws.Dial(ctx, "ws"+strings.TrimPrefix(baseURL, "http")+protocol.ConnectPath)
	if err != nil {
		return nil, fmt.Errorf("open a WebSocket: %w", err)
	}
	c := &Conn{socket: socket, reader: bufio.NewReader(socket)}
	defer context.AfterFunc(ctx, c.Close)()
	if err := c.signIn(token); err != nil {
		c.Close()
		return nil, fmt.Errorf("sign in: %w", err)
	}
	return c, nil
}

func (c *Conn) signIn(token string) error {
	if err := c.Send(&protocol.HelloFrame{Header: protocol.Header{Type: protocol.TypeHello}, Token: token}); err != nil {
		return err
	}
	frame, err := c.Next()
	if err == nil && protocol.TypeOf(frame) != protocol.TypeReady {
		err = Refusal(frame)
	}
	return err
}

// Close ends any call in progress.
func (c *Conn) Close() { _ = c.socket.Close() }

// Send encodes and writes a frame.
func (c *Conn) Send(frame any) error {
	line, err := protocol.AppendFrame(nil, frame)
	if err != nil {
		return err
	}
	return c.Write(line)
}

// Write writes frames that are already encoded.
func (c *Conn) Write(frames []byte) error { return c.write(ws.OpText, frames) }

func (c *Conn) write(op ws.OpCode, payload []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	out := appendHeader(c.out[:0], op, len(payload), maskBit)
	c.out = append(append(out, 0, 0, 0, 0), payload...) // a mask of zeros leaves the payload as it is
	_, err := c.socket.Write(c.out)
	return err
}

// Next returns the next frame, which is good until the next call. It answers pings.
func (c *Conn) Next() ([]byte, error) {
	for len(c.unread) == 0 {
		op, err := c.readMessage()
		switch {
		case err != nil:
		case op == ws.OpText:
			c.unread = c.message
		case op == ws.OpPing:
			err = c.write(ws.OpPong, c.message)
		case op == ws.OpClose:
			code, reason := ws.ParseCloseFrameData(c.message)
			err = fmt.Errorf("the edge closed the connection: %d %s", code, reason)
		}
		if err != nil {
			return nil, err
		}
	}
	frame, rest, _ := bytes.Cut(c.unread, []byte{'\n'})
	c.unread = rest
	return frame, nil
}

func (c *Conn) readMessage() (ws.OpCode, error) {
	if err := c.fill(2); err != nil {
		return 0, err
	}
	first, size := c.message[0], uint64(c.message[1])
	var err error
	switch size {
	case length16:
		err = c.fill(2)
		size = uint64(binary.BigEndian.Uint16(c.message))
	case length64:
		err = c.fill(8)
		size = binary.BigEndian.Uint64(c.message)
	}
	switch {
	case err != nil:
		return 0, err
	case first&finalBit == 0 || size > 2*protocol.MaxQueueBytes:
		return 0, errors.New("the edge sent a fragment, or a message past its own limit")
	}
	return ws.OpCode(first & opcodeMask), c.fill(int(size))
}

func (c *Conn) fill(size int) error {
	c.message = slices.Grow(c.message[:0], size)[:size]
	_, err := io.ReadFull(c.reader, c.message)
	return err
}
