package protocol

// SyncFrame asks for what a device has missed. A connection runs one sync at a
// time; one without More replaces any that has pages left.
type SyncFrame struct {
	Header
	// Cursors gives, for each channel that the device knows, the highest seq with
	// no gap below it. Only these channels are replayed.
	Cursors map[string]uint64 `json:"cursors,omitzero"`
	// MaxPerChannel, if set, replays only that many of a channel's latest events,
	// after a truncated frame for the rest.
	MaxPerChannel uint64 `json:"max_per_channel,omitzero"`
	// Partial says that Cursors is not all that the device knows, so the user's
	// other channels are not reported as new.
	Partial bool `json:"partial,omitzero"`
	// Since is the AsOf of the device's last complete sync that was not partial.
	// Without it every receipt is reported.
	Since TS `json:"since,omitzero"`
	// More asks for the next page. The fields above stay as first sent.
	More bool `json:"more,omitzero"`
}

// Validate checks the frame against the limits.
func (f *SyncFrame) Validate() error {
	if len(f.Cursors) > MaxSyncCursors {
		return Errorf(CodeTooLarge, "cursors names %d channels; the limit is %d", len(f.Cursors), MaxSyncCursors)
	}
	for id := range f.Cursors {
		if err := CheckChannelID("a channel id in cursors", id); err != nil {
			return err
		}
	}
	return nil
}

// SyncedFrame ends a page of a sync. Its lists hold what this page found.
type SyncedFrame struct {
	Header
	HasMore bool `json:"has_more"`
	// NewChannels are the user's channels that had no cursor, without last_message.
	// To get all that happened since the user joined one, sync it from joined_seq - 1.
	NewChannels []Channel `json:"new_channels,omitempty"`
	// LostChannels had a cursor, but the user is not a member.
	LostChannels []string `json:"lost_channels,omitempty"`
	// Receipts are the cursors that moved after Since, and perhaps a few that did not.
	Receipts []Receipt `json:"receipts,omitempty"`
	// Preferences are the user's own that changed after Since.
	Preferences []ChannelPreferences `json:"preferences,omitempty"`
	// MissingRegions did not answer, so their channels were not covered: they are
	// neither replayed, new nor lost. Sync again later, with the same Since.
	MissingRegions []string         `json:"missing_regions,omitempty"`
	FailedChannels []ChannelFailure `json:"failed_channels,omitempty" doc:"Channels whose missed events are in cold files that cannot be read now. Sync again later."`
	// AsOf is when this sync began.
	AsOf TS `json:"as_of"`
}

// ChannelFailure says why a sync left a channel behind.
type ChannelFailure struct {
	ChannelID string `json:"channel_id"`
	Error     Error  `json:"error"`
}
