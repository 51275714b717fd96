package protocol

import "time"

const (
	// OnlineFor is how long a user counts as online after doing something.
	OnlineFor = 15 * time.Second
	// MaxWatched bounds the users that one connection watches.
	MaxWatched = 256
	// MaxWatchBytes bounds the frame that names them. It fits ids that are all quotes.
	MaxWatchBytes = 72 << 10
	// BackgroundParameter is [Header.Background] for REST, if it is true in any call's query.
	BackgroundParameter = "background"
)

const (
	// TypePresence goes both ways: a [WatchFrame] from a client, and a [PresenceFrame]
	// from the server.
	TypePresence FrameType = "presence"
	// TypeActive is a bare [Header] that says only that the user is looking. It is
	// answered by ack if it has an id.
	TypeActive FrameType = "active"
)

// Presence is whether a user is there. One that is hidden from the reader looks like
// that of a user who was never seen.
type Presence struct {
	UserID   string `json:"user_id"`
	Online   bool   `json:"online" doc:"Whether the user did something in the last 15 s."`
	LastSeen TS     `json:"last_seen,omitzero" doc:"When they last did."`
}

// WatchFrame replaces the users that a connection watches.
type WatchFrame struct {
	Header
	UserIDs []string `json:"user_ids"`
}

// Validate checks the ids and their number.
func (f *WatchFrame) Validate() error { return checkSomeUsers(f.UserIDs, MaxWatched) }

// PresenceFrame answers a [WatchFrame] with every user in it. Later ones have no id,
// and only the users whose presence changed.
type PresenceFrame struct {
	Header
	Users []Presence `json:"users"`
}
