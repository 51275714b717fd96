// Package link carries messages and calls between nodes. Every node dials the
// cores, at one TCP port that serves both links and the REST calls that edges pass on.
//
// Invariant: until a link drops, every message arrives, once, and those of one
// stream in order. Nothing is sent again on the next link; the sender can ask what
// was not acknowledged.
package link

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// MaxBodyBytes bounds the body of a call or a reply.
const MaxBodyBytes = 32 << 20

const (
	defaultSilence     = 2 * time.Second
	defaultWindowBytes = 512 << 10
	defaultQueueBytes  = 256 << 20
)

var (
	// ErrDown is in the chain of every error that a dropped link causes. A call that
	// fails with it may or may not have been handled.
	ErrDown = errors.New("the link is down")
	// ErrGoodbye is in that chain too if the core stopped cleanly, and all that it
	// sent has arrived.
	ErrGoodbye = errors.New("the core said goodbye")

	errSilent   = errors.New("the peer fell silent")
	errOverflow = errors.New("too much was waiting for the peer")
	errStopping = errors.New("this node is stopping")
)

// Config is what all of a node's links share. Only Gossip is required.
type Config struct {
	// Gossip says who this node is, and where the cores are.
	Gossip *gossip.Cluster
	// Credentials give mutual TLS. With nil, links stay on loopback.
	Credentials *pki.Credentials
	Logger      *slog.Logger

	// Versions are those that this node speaks: by default, all that this release does.
	Versions Versions
	// Silence is how long a peer may say nothing before its link is dropped: 2 s.
	Silence time.Duration
	// WindowBytes bounds the bulk bytes on their way: 512 KiB.
	WindowBytes int
	// QueueBytes bounds what one link holds unacknowledged: 256 MiB. A message that
	// does not fit drops the link, so nothing follows the gap.
	QueueBytes int
}

// WithDefaults fills in what was left zero.
func (c Config) WithDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Versions = cmp.Or(c.Versions, Versions{wire.LowestVersion, wire.HighestVersion})
	c.Silence = cmp.Or(c.Silence, defaultSilence)
	c.WindowBytes = cmp.Or(c.WindowBytes, defaultWindowBytes)
	c.QueueBytes = cmp.Or(c.QueueBytes, defaultQueueBytes)
	return c
}

// Peer is the node at the other end of a link. With credentials, its certificate
// vouches for Name and Role.
type Peer struct {
	Name        string
	Role        protocol.NodeRole
	Region      string
	Incarnation uint64
	// Version is the one that the two ends agreed on.
	Version uint32
}
