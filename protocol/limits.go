package protocol

import "time"

// Limits on what a client sends. Each is set above real use, and input past one
// is refused with [CodeTooLarge] or [CodeInvalidArgument].
const (
	// MaxFrameBytes bounds one frame and one WebSocket message. It fits the
	// longest text with every character escaped.
	MaxFrameBytes = 1 << 20
	// MaxHelloBytes bounds a frame from a client that has not yet signed in.
	MaxHelloBytes = 16 << 10
	// MaxBodyBytes bounds a REST body. It fits the longest list of members.
	MaxBodyBytes = 2 << 20
	// MaxJSONDepth bounds the nesting of objects and arrays in a frame or body.
	MaxJSONDepth = 32

	// MaxTextChars bounds a message's text, in Unicode code points.
	MaxTextChars = 40_000
	// MaxBlocksBytes bounds the JSON of all of a message's blocks.
	MaxBlocksBytes = 128 << 10
	// MaxMetadataBytes bounds the JSON of a message's or a channel's metadata.
	MaxMetadataBytes = 16 << 10
	// MaxNameChars bounds a channel's name, in Unicode code points.
	MaxNameChars = 250
	// MaxTopicChars bounds a channel's topic.
	MaxTopicChars = 1000
	// MaxEmojiBytes bounds a reaction: an emoji, or the name of the app's own.
	MaxEmojiBytes = 100
	// MaxChannelIDBytes bounds a channel's id.
	MaxChannelIDBytes = 64
	// MaxIDBytes bounds a user id, a workspace id and a device name.
	MaxIDBytes = 128
	// MaxKeyBytes bounds an idempotency key.
	MaxKeyBytes = 255

	// MaxFiles bounds the files of one message.
	MaxFiles = 50
	// MaxEmoji bounds the different reactions to one message.
	MaxEmoji = 200
	// MaxPins bounds a channel's pinned messages.
	MaxPins = 200
	// MaxGroupMembers bounds a group. Private and public channels have no bound.
	MaxGroupMembers = 256
	// MaxUsersPerRequest bounds the users that one request adds to a channel.
	MaxUsersPerRequest = 10_000
	// MaxSyncCursors bounds the cursors of one sync.
	MaxSyncCursors = 20_000
	// MaxPageItems bounds a list's limit parameter.
	MaxPageItems = 1000
)

// Limits on what a server sends or holds.
const (
	// DefaultPageItems is a page of messages or events when no limit is given.
	DefaultPageItems = 100
	// MaxPageBytes ends a REST page early, with has_more set.
	MaxPageBytes = 8 << 20
	// MaxListedUsers is the most users that an event names. A larger change of
	// members gives only their count.
	MaxListedUsers = 256
	// MaxListedReactors is the most users that a reaction names.
	MaxListedReactors = 100
	// MaxListedRepliers is the most users that a thread names.
	MaxListedRepliers = 50
	// MaxTypingMembers is the largest channel in which typing is shown.
	MaxTypingMembers = 1000
	// MaxQueueBytes bounds what waits for one connection. A reader that falls
	// further behind is closed with [CodeSlowReader] and resumes by sync.
	MaxQueueBytes = 4 << 20
	// MaxUserConnections bounds a user's connections to one edge, times [Role.Allowance].
	MaxUserConnections = 256
	// RefreshRate is the refresh frames a second that one connection may send.
	RefreshRate = 2
	// RefreshBurst is how many of them it may send at once.
	RefreshBurst = 20
	// SyncPageBytes ends a page of a sync. With its last frame a page stays
	// under half of MaxQueueBytes, which leaves room for live events.
	SyncPageBytes = 512 << 10
	// DefaultRateLimit is a user's commands a second unless the operator sets it.
	DefaultRateLimit = 100
	// DefaultWorkspaceRate is a workspace's commands a second on one core.
	DefaultWorkspaceRate = 100_000
)

// Limits on one network address, before it shows a valid token. They leave room for
// 10,000 clients that share an address and reconnect together.
const (
	// DefaultAddressConnections bounds its connections that have not signed in.
	DefaultAddressConnections = 16_384
	// DefaultAddressRate is its requests a second that need no token.
	DefaultAddressRate = 1000
	// FailedTokenRate is its invalid tokens a second.
	FailedTokenRate = 50
	// AddressRequestBurst and FailedTokenBurst are how much of each rate can be spent at once.
	AddressRequestBurst = 30 * time.Second
	FailedTokenBurst    = 10 * time.Second
)

// Limits on time.
const (
	// HelloTimeout is how long a new connection has to sign in.
	HelloTimeout = 10 * time.Second
	// PingInterval is how long a connection is quiet before the server pings it.
	PingInterval = 25 * time.Second
	// IdleTimeout is how long a connection may stay silent, or accept no bytes
	// that wait for it, before it is closed.
	IdleTimeout = 60 * time.Second
	// KeyLifetime is the least time for which an idempotency key is remembered.
	KeyLifetime = 24 * time.Hour
	// TypingInterval is how often a client repeats a typing frame while its user types.
	TypingInterval = 3 * time.Second
	// TemporaryLifetime is the longest that a temporary channel keeps a message, and
	// how long a device that is not seen is still waited for.
	TemporaryLifetime = 30 * day
)
