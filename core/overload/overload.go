// Package overload says what a core sheds when work arrives faster than it is done.
// It measures the commands that have been taken and not answered, which is both the
// memory that they hold and how long the next must wait.
//
// Invariant: only work that has not been acknowledged is shed.
package overload

import (
	"sync/atomic"

	"github.com/dunlin-im/dunlin/protocol"
)

// Work is something that can be shed. Its value is the backlog, in bytes, at which it
// is. A short message counts as about a kibibyte.
type Work int64

// The order in which work is shed.
const (
	Typing        Work = 2 << 20
	Presence      Work = 4 << 20
	GroupReceipts Work = 8 << 20
	// Commands are new sends, and all else that changes a channel, and new connections.
	Commands Work = 32 << 20
)

// Gauge is one core's backlog. The zero value is ready to use.
type Gauge struct{ bytes atomic.Int64 }

// Add counts bytes as taken, or if negative as answered.
func (g *Gauge) Add(bytes int) { g.bytes.Add(int64(bytes)) }

// Backlog returns the bytes that are waiting.
func (g *Gauge) Backlog() int64 { return g.bytes.Load() }

// Sheds reports whether work of this kind is to be dropped or refused now.
func (g *Gauge) Sheds(work Work) bool { return g.Backlog() >= int64(work) }

// Refusal returns what the sender of shed work is told.
func Refusal() error {
	return protocol.Errorf(protocol.CodeOverloaded, "the server has too much work waiting")
}
