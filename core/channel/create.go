package channel

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Create makes a channel with its first members in one commit, so that a retry
// never finds half of one. It succeeds without change if the channel exists.
type Create struct {
	Caller  `json:"-"`
	Request *protocol.CreateChannelRequest
	// Blockers are those of a DM's users who block the other.
	Blockers []string
	Members  []string // sorted and distinct
}

// NewCreate checks what can be checked without the channel, and works out the
// first members.
func NewCreate(caller Caller, request *protocol.CreateChannelRequest) (*Create, error) {
	manages := caller.Role.ManagesChannels()
	if (request.ID != "" || request.Region != "") && !manages {
		return nil, protocol.Errorf(protocol.CodeForbidden, "choosing a channel's id or region needs the server or admin role")
	}
	members := distinct(slices.Clone(request.Members))
	if !manages || (request.Kind == protocol.KindDM && len(members) == 1) {
		members = distinct(append(members, caller.User))
	}
	if request.Kind == protocol.KindDM && len(members) != 2 {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "a dm is between two users, and this one would have %d", len(members))
	}
	return &Create{Caller: caller, Request: request, Members: members}, checkRoom(request.Kind, len(members))
}

// Pair returns a DM's two users, sorted, and nil for any other kind.
func (c *Create) Pair() []string {
	if c.Request.Kind != protocol.KindDM {
		return nil
	}
	return c.Members
}

// Allowed returns nil if the workspace's settings let the caller make this kind of channel.
func (c *Create) Allowed() error {
	settings := c.Settings
	switch c.Request.Kind {
	case protocol.KindDM:
		return c.allowed(settings.MembersCanOpenDMs, "open DMs")
	case protocol.KindGroup:
		return c.allowed(settings.MembersCanCreateGroups, "create groups")
	case protocol.KindPrivate:
		return c.allowed(settings.MembersCanCreatePrivate, "create private channels")
	default:
		return c.allowed(settings.MembersCanCreatePublic, "create public channels")
	}
}

// Indexed implements [Command].
func (*Create) Indexed() bool { return true }

func (c *Create) decide(tx *Tx) (Result, error) {
	kind := c.Request.Kind
	if tx.Info != nil {
		if tx.Info.DeletedTs != 0 {
			return Result{}, protocol.Errorf(protocol.CodeConflict, "id %q belongs to a channel that was deleted", tx.ID.ID)
		}
		// Handing back a public channel to one who asked for a private one would leak.
		if KindOf(tx.Info) != kind || !slices.Equal(tx.Info.Pair, c.Pair()) {
			return Result{}, protocol.Errorf(protocol.CodeConflict, "id %q belongs to another channel, of kind %s", tx.ID.ID, tx.Info.Kind)
		}
		return tx.result(false), nil
	}
	if err := c.Allowed(); err != nil {
		return Result{}, err
	}
	info := &store.Info{
		Kind:                string(kind),
		Name:                c.Request.Name,
		Metadata:            unlessNull(c.Request.Metadata),
		CreatedBy:           c.User,
		CreatedTs:           max(1, int64(tx.Now)),
		Pair:                c.Pair(),
		HidesEarlierHistory: *cmp.Or(c.Request.HidesEarlierHistory, new(kind == protocol.KindGroup)),
		Topic:               c.Request.Topic,
		Temporary:           c.Request.Temporary,
		DisappearAfter:      c.Request.DisappearAfter.Microseconds(),
	}
	if err := tx.checkNewPeriod(c.Caller, info); err != nil {
		return Result{}, err
	}
	if len(c.Blockers) > 0 && !c.Role.ManagesChannels() {
		return Result{}, Blocked()
	}
	tx.putInfo(info)
	event := tx.append(&store.Event{Type: store.EventType_CHANNEL_CREATED, UserId: c.User, UserIds: c.Members, Info: info})
	tx.openPeriod(event)
	for _, user := range c.Members {
		member := tx.newMember(user, event)
		member.Owner = user == c.User && kind != protocol.KindDM
		member.BlocksPeer = slices.Contains(c.Blockers, user)
		tx.putMember(member)
	}
	return tx.result(true), nil
}

// distinct sorts users in place and drops repeats.
func distinct(users []string) []string {
	slices.Sort(users)
	return slices.Compact(users)
}
