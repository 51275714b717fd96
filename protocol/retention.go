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

const (
	// MaxRetentionChannels bounds the channels that have retention settings of their own.
	MaxRetentionChannels = 2000
	// MaxPolicyBytes bounds the JSON of a workspace's retention settings and holds in force.
	MaxPolicyBytes = 768 << 10
)

// The names of the settings.
const (
	SettingColdAfter   = "cold_after"
	SettingKeepAtLeast = "keep_at_least"
	SettingDeleteAfter = "delete_after"
)

// RetentionChange changes the settings of the workspace, or else of one kind or one
// channel. A setting that it does not name stays as it was.
type RetentionChange struct {
	Kind      Kind   `json:"kind,omitzero" enum:"dm,group,private,public"`
	ChannelID string `json:"channel_id,omitzero"`
	Retention
	Inherit []string `json:"inherit,omitempty" enum:"cold_after,keep_at_least,delete_after" doc:"Settings to unset, so that the wider ones or the defaults apply."`
	Confirm bool     `json:"confirm,omitzero" doc:"Needed if the change would destroy messages that exist."`
}

// RetentionSettings is all that a workspace has set.
type RetentionSettings struct {
	Workspace Retention            `json:"workspace"`
	Kinds     map[Kind]Retention   `json:"kinds,omitempty"`
	Channels  map[string]Retention `json:"channels,omitempty"`
	// Terms are those of the level that the request named.
	Terms     RetentionTerms `json:"terms" doc:"What applies to the channel or kind that the request named, or else by default."`
	Inherited RetentionTerms `json:"inherited" doc:"What would apply there if it had no settings of its own."`
}

// RetentionEffect is what a pass would do to the messages that exist. Messages include
// replies, and those that their senders have deleted.
type RetentionEffect struct {
	Move    Extent   `json:"move" doc:"What goes to object storage."`
	Destroy Extent   `json:"destroy" doc:"What is hidden and destroyed, unless a hold keeps it."`
	Holds   []string `json:"holds,omitempty" doc:"The matters of the holds that keep some of that."`
	Partial bool     `json:"partial,omitzero" doc:"There was not time to count every channel, so there may be more."`
}

// Extent is some messages, and how many channels they are in.
type Extent struct {
	Messages int64 `json:"messages"`
	Channels int64 `json:"channels"`
}

// RetentionPreview is what a change would do, beyond what is due without it.
type RetentionPreview struct {
	Terms RetentionTerms `json:"terms" doc:"What would apply at the level of the change."`
	RetentionEffect
	NeedsConfirm    bool `json:"needs_confirm,omitzero"`
	NeedsCompliance bool `json:"needs_compliance,omitzero" doc:"It lowers keep_at_least."`
}

// StorageReport is what a workspace stores, by region and tier.
type StorageReport struct {
	Regions        []RegionStorage `json:"regions"`
	MissingRegions []string        `json:"missing_regions,omitempty" doc:"Regions that did not answer."`
}

// RegionStorage is one region's part of a [StorageReport].
type RegionStorage struct {
	Region string          `json:"region"`
	Hot    TierUsage       `json:"hot" doc:"Its bytes are those of the events, before any compression."`
	Cold   TierUsage       `json:"cold"`
	Due    RetentionEffect `json:"due" doc:"What the next pass will do."`
}

// TierUsage is what one tier holds.
type TierUsage struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}
