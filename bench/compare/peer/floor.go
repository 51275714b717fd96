//go:build linux

package peer

import (
	"context"
	"time"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/bench/compare/floor"
	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
)

// Floor drives the server of package floor, whose frames have the shape of Dunlin's.
type Floor struct {
	// Delay is how long it gathers a group's frames for one write.
	Delay time.Duration
	// Sync has it sync sends to a file before their acks.
	Sync bool
}

func (f Floor) configure(at *site) (args []string, err error) {
	if at.certificate != nil {
		return nil, ErrNoTLS
	}
	args = []string{floor.Command, "-listen", at.addresses[0], "-delay", f.Delay.String()}
	if f.Sync {
		args = append(args, "-journal", "journal")
	}
	return args, nil
}

func (Floor) provision(context.Context, [][]string) error { return nil }

// Dialect implements [load.Protocol].
func (Floor) Dialect() load.Dialect {
	return load.Dialect{Path: "/", Op: ws.OpText, Rules: order.Rules{Echo: true, Consecutive: true}}
}

// Hello implements [load.Protocol].
func (Floor) Hello(c *load.Conn) { c.Writef("%s", groupName(c.Group)) }

// Send implements [load.Protocol].
func (Floor) Send(c *load.Conn, text []byte) { c.Writef("%s", text) }

// Decode implements [load.Protocol].
func (Floor) Decode(c *load.Conn, message []byte) []byte { return decodeFrames(c, message) }
