package protocol

// Preferences are one member's own choices for a channel. Nobody else sees them.
type Preferences struct {
	Muted        bool `json:"muted,omitzero" doc:"No push, and no part in its badge. The counts go on."`
	MutedUntil   TS   `json:"muted_until,omitzero" doc:"When muting ends, if it does."`
	Hidden       bool `json:"hidden,omitzero" doc:"Left out of the channel list until its next top-level message."`
	MarkedUnread bool `json:"marked_unread,omitzero" doc:"Until the member next sends, or reads up to or past their cursor. The cursor and the counts stay as they are."`
	UnreadFromTS TS   `json:"unread_from_ts,omitzero" doc:"The message that was marked, if one was."`
}

// PreferencesUpdate changes the [Preferences] that it holds.
type PreferencesUpdate struct {
	Muted        *bool `json:"muted,omitzero"`
	MutedUntil   TS    `json:"muted_until,omitzero" doc:"With muted."`
	Hidden       *bool `json:"hidden,omitzero"`
	MarkedUnread *bool `json:"marked_unread,omitzero"`
	UnreadFromTS TS    `json:"unread_from_ts,omitzero" doc:"With marked_unread."`
}

// Validate checks that each time comes with the choice that it qualifies.
func (u *PreferencesUpdate) Validate() error {
	if u.MutedUntil != 0 && (u.Muted == nil || !*u.Muted) {
		return Errorf(CodeInvalidArgument, "muted_until needs muted to be true")
	}
	if u.UnreadFromTS != 0 && (u.MarkedUnread == nil || !*u.MarkedUnread) {
		return Errorf(CodeInvalidArgument, "unread_from_ts needs marked_unread to be true")
	}
	return nil
}

// ChannelPreferences is all of a member's preferences for one channel.
type ChannelPreferences struct {
	ChannelID string `json:"channel_id"`
	Preferences
}

// PreferencesNotice tells a user's own devices that their preferences changed.
type PreferencesNotice struct {
	Header
	ChannelPreferences
}
