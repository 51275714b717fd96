package dunlin

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Transport is what carries a connection.
type Transport string

// The transports.
const (
	// Auto prefers WebTransport, and takes WebSocket if that connects first
	// after a short head start, as it does where UDP is blocked.
	Auto         Transport = "auto"
	WebTransport Transport = "webtransport"
	WebSocket    Transport = "websocket"
)

// Options tune a [Conn]. The zero value suits most apps.
type Options struct {
	// Transport is [Auto] by default.
	Transport Transport
	// Device names this device among the user's own.
	Device string
	// Background says that the app connects by itself, as when a push wakes it, so that
	// signing in does not show the user as online. Reconnecting never does.
	Background bool
	// Resume continues from an earlier [Conn.Position]. Without it, each existing
	// channel starts at its latest event.
	Resume Position
	// MaxPerChannel, if set, replays only that many of a channel's missed events,
	// after a truncated event for the rest.
	MaxPerChannel uint64

	// KeepAlive is how long a connection is quiet before it is pinged: 15 s by default.
	KeepAlive time.Duration
	// Patience is how long a server that owes an answer may stay silent before the
	// connection is given up: 6 s by default. Connecting may take twice that.
	Patience time.Duration
	// MaxBackoff bounds the wait between attempts to connect: 15 s by default.
	MaxBackoff time.Duration

	// BufferBytes is how much may wait for [Conn.Next]: 4 MiB by default. Events
	// that do not fit are fetched again once there is room.
	BufferBytes int
	// OutboxMessages is how many sends may wait for their ack: 4,096 by default.
	OutboxMessages int
}

// minPatience keeps the watchdog's tick above zero.
const minPatience = time.Millisecond

// withDefaults checks the options and fills in those that are not set.
func (o Options) withDefaults() (Options, error) {
	o.Transport = cmp.Or(o.Transport, Auto)
	o.KeepAlive = cmp.Or(o.KeepAlive, 15*time.Second)
	o.Patience = cmp.Or(o.Patience, 6*time.Second)
	o.MaxBackoff = cmp.Or(o.MaxBackoff, 15*time.Second)
	o.BufferBytes = cmp.Or(o.BufferBytes, 4<<20)
	o.OutboxMessages = cmp.Or(o.OutboxMessages, 4096)

	if o.Transport != Auto && o.Transport != WebTransport && o.Transport != WebSocket {
		return o, fmt.Errorf("transport %.40q is not auto, webtransport or websocket", o.Transport)
	}
	if o.KeepAlive < 0 || o.Patience < minPatience || o.MaxBackoff < 0 || o.BufferBytes < 0 || o.OutboxMessages < 0 {
		return o, errors.New("no option may be negative, nor Patience under a millisecond")
	}
	for id := range o.Resume.Cursors {
		if err := protocol.CheckChannelID("a channel id in Resume", id); err != nil {
			return o, err
		}
	}
	hello := protocol.HelloFrame{Device: o.Device}
	return o, hello.Validate()
}
