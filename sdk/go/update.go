package dunlin

import (
	"maps"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Update is what [Conn.Next] hands over: an [Event], [Receipt], [Presence], [Typing],
// [Preferences], [ThreadState], [ChannelLost], [Reset] or [Status]. Later versions add
// more, so ignore those you do not know.
type Update interface{ isUpdate() }

// Event is the next entry of a channel's log. Its type may be one that this
// version does not know.
type Event struct{ protocol.Event }

// Receipt says that a member's cursor has reached a seq. It may repeat, and of
// several that wait for one cursor only the highest is handed over.
type Receipt struct{ protocol.Receipt }

// Presence is that of a user named in [Conn.Watch]. Like the three updates below, it
// may repeat, and of several that wait about one thing only the latest is handed over.
type Presence struct{ protocol.Presence }

// Typing says that a user is typing, until then or until their message comes.
type Typing struct {
	ChannelID string
	ThreadTS  protocol.TS
	UserID    string
	Until     time.Time
}

// Preferences are all of the user's own for a channel, after a change on any device.
type Preferences struct{ protocol.ChannelPreferences }

// ThreadState is the user's place in a thread, after a change on any device.
type ThreadState struct{ protocol.ThreadState }

// ChannelLost says that the user is no longer a member. It is the only sign of a
// removal that happened while the device was away.
type ChannelLost struct{ ChannelID string }

// Reset says that the server's history may have gone back, as after a restore.
// Drop what was cached and fetch it again: every channel has restarted at its
// latest event.
type Reset struct{}

// State is whether a [Conn] can reach its server.
type State string

// The states of a [Conn].
const (
	// Connecting covers the first attempt and every later one, with the waits between.
	Connecting State = "connecting"
	Connected  State = "connected"
	// Closed is final.
	Closed State = "closed"
)

// Status describes a [Conn]. As an [Update], only the latest is handed over.
type Status struct {
	State State
	// Transport is the one in use, while the state is [Connected].
	Transport Transport
	// Edge is the one in use, while the state is [Connected].
	Edge protocol.Edge
	// MissingRegions did not answer a sync, so their channels may be behind. The
	// connection asks again until none is left.
	MissingRegions []string
	// FailedChannels are behind because a cold file cannot be read. The connection asks
	// again in the same way.
	FailedChannels []protocol.ChannelFailure
	// Err is why the last attempt or socket failed, while the state is not [Connected].
	Err error
	// Connects counts the times that the connection has signed in.
	Connects int
	// Migrations counts its moves to a new local socket, which need no signing in.
	Migrations int
}

func (Event) isUpdate()       {}
func (Receipt) isUpdate()     {}
func (Presence) isUpdate()    {}
func (Typing) isUpdate()      {}
func (Preferences) isUpdate() {}
func (ThreadState) isUpdate() {}
func (ChannelLost) isUpdate() {}
func (Reset) isUpdate()       {}
func (Status) isUpdate()      {}

// Position is how far an app has read. Store it, as JSON for instance, and give it
// back as [Options.Resume] to be handed exactly what came after.
type Position struct {
	// Epoch names the history that the cursors belong to. If it is empty, they are
	// taken to be of the server's present one.
	Epoch string `json:"epoch"`
	// Cursors gives the seq of the last event handed over in each channel. A
	// channel with none is delivered from the event that added the user.
	Cursors map[string]uint64 `json:"cursors"`
	// Since is the time up to which receipts and preferences were handed over.
	Since protocol.TS `json:"since,omitzero"`
	// Horizon is when the device first connected, if a region was missing then and
	// some channels may still have no start. Those are delivered from this time on.
	Horizon protocol.TS `json:"horizon,omitzero"`
}

func (p Position) isZero() bool { return p.Epoch == "" && len(p.Cursors) == 0 }

// clone returns a copy with a map of its own, which is never nil.
func (p Position) clone() Position {
	cursors := make(map[string]uint64, len(p.Cursors))
	maps.Copy(cursors, p.Cursors)
	p.Cursors = cursors
	return p
}
