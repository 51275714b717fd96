//go:build linux

package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// echoes is a protocol for a group of one. The server's frames are "ready", "ack", and a seq with a text.
type echoes struct{}

func (echoes) Dialect() Dialect {
	return Dialect{Path: "/", Op: ws.OpText, Rules: order.Rules{Echo: true, Consecutive: true}}
}
func (echoes) Hello(*Conn)               {}
func (echoes) Send(c *Conn, text []byte) { c.Writef("%s", text) }

func (echoes) Decode(c *Conn, message []byte) []byte {
	switch before, text, _ := c.CutText(message); string(message) {
	case "ready":
		c.Ready()
	case "ack":
		c.Acked(0)
	default:
		c.Delivered(text, wire.Number(before))
	}
	return nil
}

// echoIn returns a handler that takes three texts, and delivers those with these indexes.
func echoIn(indexes []int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		defer conn.Close()
		// The client reports any failure here, as what it misses.
		_ = wsutil.WriteServerText(conn, []byte("ready"))
		var texts [3][]byte
		for i := range texts {
			texts[i], _ = wsutil.ReadClientText(conn)
		}
		for _, i := range indexes {
			_ = wsutil.WriteServerText(conn, fmt.Appendf(nil, "%d%s", i+1, texts[i]))
		}
		for range texts {
			_ = wsutil.WriteServerText(conn, []byte("ack"))
		}
		_, _ = wsutil.ReadClientText(conn) // until the client leaves
	}
}

func TestARunFailsUnlessEachMessageArrivesOnceAndInOrder(t *testing.T) {
	for _, tt := range []struct {
		name      string
		tls       bool
		delivered []int
		want      error
	}{
		{"in order", false, []int{0, 1, 2}, nil},
		{"in order with TLS", true, []int{0, 1, 2}, nil},
		{"lost", false, []int{0, 2}, order.ErrBroken},
		{"doubled", false, []int{0, 1, 2, 2}, order.ErrBroken},
		{"reordered", true, []int{1, 0, 2}, order.ErrBroken},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(echoIn(tt.delivered))
			defer server.Close()
			// A text spans several TLS records.
			config := Config{Protocol: echoes{}, Address: netip.MustParseAddrPort(server.Listener.Addr().String()), Sizes: []int{1}, TextBytes: 70_000}
			if tt.tls {
				server.StartTLS()
				config.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
				config.TLS.RootCAs.AddCert(server.Certificate())
			} else {
				server.Start()
			}
			pool, err := NewPool(config)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			if err := pool.Connect(t.Context()); err != nil {
				t.Fatal(err)
			}
			for range 3 {
				pool.Conns[0].Send(pool.Now())
			}
			if err := pool.Drain(t.Context()); !errors.Is(err, tt.want) {
				t.Errorf("got %v, want %v", err, tt.want)
			}
		})
	}
}
