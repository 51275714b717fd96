package channel

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Caller is who asks, with the settings of their workspace at that moment.
type Caller struct {
	protocol.Identity
	Settings *protocol.Settings
	// RelayKey, if set, is unique to this one command. It acts as an idempotency key
	// that clients never see, so that servers can repeat the command among themselves.
	RelayKey string
	// Device is that of the caller's connection, if it has one.
	Device string
	// HidesReads keeps the caller's read cursors from other members.
	HidesReads bool
}

// allowed returns nil if the caller's role or the workspace's setting permits act.
func (c Caller) allowed(setting bool, act string) error {
	if setting || c.Role.ManagesChannels() {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "this workspace's settings do not let members %s", act)
}

// checkRead is the one rule for who may know of a channel. member is the caller's
// row, or nil. A hidden channel and a missing one give the same error.
func checkRead(c Caller, id string, info *store.Info, member *store.Member) error {
	open := KindOf(info) == protocol.KindPublic && c.Settings.MembersCanJoinPublic
	if info != nil && (member != nil || open || c.Role.ManagesChannels()) {
		return nil
	}
	return protocol.Errorf(protocol.CodeNotAMember, "channel %q does not exist, or you are not a member", id)
}

func (s *State) checkRead(c Caller) error {
	return checkRead(c, s.ID.ID, s.Info, s.Members[c.User])
}

// memberOf returns user's row, for a caller who may read the channel.
func (s *State) memberOf(user string) (*store.Member, error) {
	if member := s.Members[user]; member != nil {
		return member, nil
	}
	err := protocol.Errorf(protocol.CodeNotAMember, "%q is not a member of channel %q", user, s.ID.ID)
	err.Status = http.StatusForbidden
	return nil, err
}

// checkOwner returns nil if the caller owns the channel or manages all channels.
func (s *State) checkOwner(c Caller, act string) error {
	if s.Members[c.User].GetOwner() || c.Role.ManagesChannels() {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "only an owner of channel %q may %s", s.ID.ID, act)
}
