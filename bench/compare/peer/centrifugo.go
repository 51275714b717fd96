//go:build linux

package peer

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/gobwas/ws"
	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// Centrifugo drives version 6, with the JSON protocol, the memory engine and recovery on.
type Centrifugo struct {
	// Batching, if set, drives the program in ../centrifuge instead, with this delay.
	Batching time.Duration

	secret []byte
}

const centrifugoConfig = `{
  "http_server": {"address": %q, "port": %s, "tls": %s},
  "usage_stats": {"disabled": true},
  "log": {"level": "error"},
  "websocket": {"use_write_buffer_pool": true, "read_buffer_size": 512, "write_buffer_size": 16384},
  "client": {"token": {"hmac_secret_key": %q}},
  "channel": {"without_namespace": {
    "history_size": 300, "history_ttl": "300s", "force_recovery": true,
    "allow_subscribe_for_client": true, "allow_publish_for_subscriber": true
  }}
}`

func (d *Centrifugo) configure(at *site) (args []string, err error) {
	d.secret = []byte(at.secret)
	if d.Batching > 0 {
		return append([]string{"-listen", at.addresses[0], "-delay", d.Batching.String()}, at.certificate.Flags()...), nil
	}
	host, port, err := net.SplitHostPort(at.addresses[0])
	if err != nil {
		return nil, err
	}
	tls := "{}"
	if c := at.certificate; c != nil {
		tls = fmt.Sprintf(`{"enabled": true, "cert_pem": %q, "key_pem": %q}`, c.File, c.KeyFile)
	}
	path, err := at.writeFile("config.json", fmt.Appendf(nil, centrifugoConfig, host, port, tls, at.secret))
	return []string{"--config", path}, err
}

func (*Centrifugo) provision(context.Context, [][]string) error { return nil }

// Dialect implements [load.Protocol].
func (*Centrifugo) Dialect() load.Dialect {
	return load.Dialect{Path: "/connection/websocket", Op: ws.OpText, Rules: order.Rules{Echo: true, Consecutive: true}}
}

// Hello implements [load.Protocol].
func (d *Centrifugo) Hello(c *load.Conn) {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: userName(c.User)}).SignedString(d.secret)
	if err != nil {
		c.Failf("sign a token: %w", err)
		return
	}
	c.Writef(`{"id":1,"connect":{"token":"%s"}}`+"\n"+`{"id":2,"subscribe":{"channel":"g%d"}}`, token, c.Group)
}

// Send implements [load.Protocol].
func (*Centrifugo) Send(c *load.Conn, text []byte) {
	c.Writef(`{"id":%d,"publish":{"channel":"g%d","data":{"text":"%s"}}}`, c.Sent+2, c.Group, text)
}

// Decode implements [load.Protocol].
func (*Centrifugo) Decode(c *load.Conn, lines []byte) []byte {
	for len(lines) > 0 {
		if hasPrefix(lines, `{"push":{"channel":`) {
			if _, text, after := c.CutText(lines); text != nil {
				after = wire.After(after, `offset":`)
				c.Delivered(text, wire.Number(after))
				_, lines = cutLine(after)
				continue
			}
		}
		var line []byte
		switch line, lines = cutLine(lines); {
		case hasPrefix(line, "{}"): // a ping
			c.Writef("{}")
		case wire.After(line, `"publish":`) != nil:
			c.Acked(0)
		case wire.After(line, `"recoverable":true`) != nil:
			c.Ready()
		case wire.After(line, `"connect":`) == nil:
			c.Failf("unexpected %.200q", line)
		}
	}
	return nil
}
