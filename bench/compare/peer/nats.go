//go:build linux

package peer

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// NATS drives nats-server over WebSocket. One JetStream stream syncs each message to its file,
// acknowledges it, and publishes it again, with its seq, to the group's plain subscribers.
type NATS struct{ address string }

const (
	natsConfig = "listen: %q\nwebsocket { listen: %q, %s }\njetstream { store_dir: %q, sync_interval: always }\n"
	natsStream = `{"name":"S","subjects":["in.*"],"storage":"file","republish":{"src":"in.*","dest":"g.{{wildcard(1)}}"}}`
)

func (d *NATS) configure(at *site) (args []string, err error) {
	d.address = at.addresses[1]
	tls := "no_tls: true"
	if c := at.certificate; c != nil {
		tls = fmt.Sprintf("tls { cert_file: %q, key_file: %q }", c.File, c.KeyFile)
	}
	path, err := at.writeFile("nats.conf", fmt.Appendf(nil, natsConfig, d.address, at.addresses[0], tls, at.dir))
	return []string{"-c", path}, err
}

func (d *NATS) provision(ctx context.Context, _ [][]string) error {
	if err := awaitListening(ctx, d.address); err != nil {
		return err
	}
	conn, err := net.Dial("tcp", d.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "CONNECT {\"verbose\":false}\r\nSUB reply 1\r\nPUB $JS.API.STREAM.CREATE.S reply %d\r\n%s\r\n", len(natsStream), natsStream); err != nil {
		return err
	}
	for answers := bufio.NewReader(conn); ; {
		switch line, err := answers.ReadString('\n'); {
		case err != nil:
			return err
		case strings.Contains(line, `"error"`):
			return fmt.Errorf("create the stream: %.200q", line)
		case strings.HasPrefix(line, "{"):
			return nil
		}
	}
}

// Dialect implements [load.Protocol].
func (*NATS) Dialect() load.Dialect {
	return load.Dialect{Path: "/", Op: ws.OpBinary, Rules: order.Rules{Echo: true}}
}

// Hello implements [load.Protocol].
func (*NATS) Hello(c *load.Conn) {
	c.Writef("CONNECT {\"verbose\":false,\"headers\":true,\"protocol\":1}\r\nSUB g.%d 1\r\nSUB ack.%d 2\r\nPING\r\n", c.Group, c.User)
}

// Send implements [load.Protocol].
func (*NATS) Send(c *load.Conn, text []byte) {
	c.Writef("PUB in.%d ack.%d %d\r\n%s\r\n", c.Group, c.User, len(text), text)
}

// Decode implements [load.Protocol].
func (*NATS) Decode(c *load.Conn, stream []byte) []byte {
	for {
		line, rest, whole := bytes.Cut(stream, []byte{'\n'})
		switch {
		case !whole:
			return stream
		case hasPrefix(line, "HMSG "), hasPrefix(line, "MSG "):
			size := int(wire.Number(line[bytes.LastIndexByte(line, ' ')+1:]))
			if len(rest) < size+len("\r\n") {
				return stream
			}
			decodeNATSMessage(c, line, rest[:size])
			rest = rest[size+len("\r\n"):]
		case hasPrefix(line, "PONG"):
			c.Ready()
		case hasPrefix(line, "PING"):
			c.Writef("PONG\r\n")
		case !hasPrefix(line, "INFO"):
			c.Failf("unexpected %.200q", line)
		}
		stream = rest
	}
}

func decodeNATSMessage(c *load.Conn, line, body []byte) {
	switch {
	case hasPrefix(line, "HMSG g."):
		headers, text, _ := c.CutText(body)
		c.Delivered(text, wire.Number(wire.After(headers, "Nats-Sequence: ")))
	case hasPrefix(line, "MSG ack.") && wire.After(body, `"error"`) == nil:
		c.Acked(wire.Number(wire.After(body, `"seq":`)))
	default:
		c.Failf("unexpected %.200q", body)
	}
}
