package protocol

// DefaultColdAfter is the cold_after of a workspace that has set none.
const DefaultColdAfter = Duration(30 * day)

// Retention is the settings of a workspace, a kind of channel or one channel. Each counts
// from a message's ts. One that is absent is inherited.
type Retention struct {
	ColdAfter   *Duration `json:"cold_after,omitzero" doc:"When a message moves to object storage."`
	KeepAtLeast *Duration `json:"keep_at_least,omitzero" doc:"Until when nothing destroys a message, though it may be hidden. The longest that applies to a channel counts."`
	DeleteAfter *Duration `json:"delete_after,omitzero" doc:"When a message is hidden, and then destroyed."`
}

// RetentionTerms is the settings that apply to a channel.
type RetentionTerms struct {
	ColdAfter   Duration `json:"cold_after"`
	KeepAtLeast Duration `json:"keep_at_least"`
	DeleteAfter Duration `json:"delete_after"`
}
