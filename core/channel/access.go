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
	// Trace is a W3C traceparent if the command is traced, and otherwise empty.
	Trace string
}

// System returns the caller for the server's own work in a workspace.
func System(workspace string) Caller {
	return Caller{Identity: protocol.Identity{Workspace: workspace, Role: protocol.RoleServer}, Settings: new(protocol.DefaultSettings())}
}

// allowed returns nil if the caller's role or the workspace's setting permits act.
func (c Caller) allowed(setting bool, act string) error {
	if setting || c.Role.ManagesChannels() {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "this workspace's settings do not let members %s", act)
}

// CheckBrowse returns nil if the caller may know of public channels that they are not in.
func (c Caller) CheckBrowse() error {
	return c.allowed(c.Settings.MembersCanJoinPublic, "browse public channels")
}

// checkRead is the one rule for who may know of a channel. member is the caller's
// row, or nil. A hidden channel and a missing one give the same error.
func checkRead(c Caller, id string, info *store.Info, member *store.Member) error {
	open := KindOf(info) == protocol.KindPublic && c.CheckBrowse() == nil
	if info != nil && info.DeletedTs == 0 && (member != nil || open || c.Role.ManagesChannels()) {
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
	return nil, NotAMember(user, s.ID.ID)
}

// NotAMember returns the refusal of one who may read a channel, but must be in it for more.
func NotAMember(user, channelID string) error {
	err := protocol.Errorf(protocol.CodeNotAMember, "%q is not a member of channel %q", user, channelID)
	err.Status = http.StatusForbidden
	return err
}

// checkWrite returns nil if the caller may add to the conversation in author's name.
func (s *State) checkWrite(c Caller, author string) error {
	if err := s.checkRead(c); err != nil {
		return err
	}
	// A backend speaks in its own name anywhere but between a DM's two users.
	asBackend := c.Role.ManagesChannels() && author == c.User && KindOf(s.Info) != protocol.KindDM
	if _, err := s.memberOf(author); err != nil && !asBackend {
		return err
	}
	for _, user := range s.Info.Pair {
		if s.Members[user].GetBlocksPeer() {
			return Blocked()
		}
	}
	return s.checkNotArchived()
}

func (s *State) checkNotArchived() error {
	if s.Info.Archived {
		return protocol.Errorf(protocol.CodeArchived, "channel %q is archived", s.ID.ID)
	}
	return nil
}

// ownRow returns the caller's row.
func (s *State) ownRow(c Caller) (*store.Member, error) {
	if err := s.checkRead(c); err != nil {
		return nil, err
	}
	return s.memberOf(c.User)
}

// hiddenThrough returns the seq up to which events are hidden from a caller with this row.
func hiddenThrough(c Caller, member *store.Member) uint64 {
	if c.Role.ManagesChannels() {
		return 0
	}
	return member.GetHiddenThrough()
}

// checkOwner returns nil if the caller owns the channel or manages all channels.
func (s *State) checkOwner(c Caller, act string) error {
	if s.Members[c.User].GetOwner() || c.Role.ManagesChannels() {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "only an owner of channel %q may %s", s.ID.ID, act)
}
