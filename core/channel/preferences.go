package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// SetPreferences changes the caller's own choices for a channel.
type SetPreferences struct {
	Caller  `json:"-"`
	Request protocol.PreferencesUpdate
}

// Keys implements [Command]. A repeat changes nothing, so it needs none.
func (*SetPreferences) Keys() Keys { return Keys{} }

func (s *SetPreferences) decide(tx *Tx) (Result, error) {
	was, err := tx.ownRow(s.Caller)
	if err != nil {
		return Result{}, err
	}
	member, update := was.CloneVT(), s.Request
	member.Preferences = cmp.Or(member.Preferences, new(store.Preferences))
	preferences := member.Preferences
	if update.Muted != nil {
		preferences.Muted, preferences.MutedUntil = *update.Muted, int64(update.MutedUntil)
	}
	if update.MarkedUnread != nil {
		preferences.MarkedUnread, preferences.UnreadFromTs = *update.MarkedUnread, int64(update.UnreadFromTS)
	}
	if update.Hidden != nil {
		if preferences.HiddenBelow = 0; *update.Hidden {
			preferences.HiddenBelow = tx.Head.LastMessageSeq + 1
		}
	}
	if publicPreferences(preferences, tx.Head, 0) == publicPreferences(was.Preferences, tx.Head, 0) {
		return tx.result(false), nil
	}
	tx.announcePreferences(member)
	tx.putMember(member)
	return tx.result(true), nil
}

// announcePreferences follows a change to those of member, a row that nobody else has yet.
func (tx *Tx) announcePreferences(member *store.Member) {
	member.Preferences.ChangedAt = max(member.Preferences.ChangedAt, int64(tx.Now))
	tx.tell(member.UserId, &protocol.PreferencesNotice{
		Header:             protocol.Header{Type: protocol.TypePreferences},
		ChannelPreferences: protocol.ChannelPreferences{ChannelID: tx.ID.ID, Preferences: publicPreferences(member.Preferences, tx.Head, tx.Now)},
	})
}

func publicPreferences(stored *store.Preferences, head *store.Head, now protocol.TS) protocol.Preferences {
	public := protocol.Preferences{
		Hidden:       head.LastMessageSeq < stored.GetHiddenBelow(),
		MarkedUnread: stored.GetMarkedUnread(),
		UnreadFromTS: protocol.TS(stored.GetUnreadFromTs()),
	}
	if Muted(stored, now) {
		public.Muted, public.MutedUntil = true, protocol.TS(stored.MutedUntil)
	}
	return public
}

// Muted reports whether a member with these preferences has the channel muted.
func Muted(preferences *store.Preferences, now protocol.TS) bool {
	return preferences.GetMuted() && (preferences.MutedUntil == 0 || preferences.MutedUntil > int64(now))
}
