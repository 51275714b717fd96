package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// AddMembers adds users to a channel. A large join takes several commits, so after
// an error some may be in; repeating the request adds the rest.
func (s *Service) AddMembers(ctx context.Context, c channel.Caller, channelID string, add *protocol.AddMembersRequest) (*protocol.MembersChanged, error) {
	if err := add.Validate(); err != nil {
		return nil, err
	}
	users, err := s.withoutBlockers(ctx, c, add.UserIDs)
	if err != nil {
		return nil, err
	}
	commands := channel.NewAddMembers(c, users)
	if len(users) < len(add.UserIDs) {
		// Adding nobody takes the right to add others, which those who remain may not.
		nobody := &channel.AddMembers{Caller: c}
		nobody.RelayKey = ""
		commands = slices.Insert(commands, 0, nobody)
	}
	changed := &protocol.MembersChanged{ChannelID: channelID}
	for _, command := range commands {
		if err := s.changeMembers(ctx, command, changed); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// withoutBlockers returns those of users whom the caller may bring into a channel.
func (s *Service) withoutBlockers(ctx context.Context, c channel.Caller, users []string) ([]string, error) {
	if c.Role.ManagesChannels() || slices.Equal(users, []string{c.User}) {
		return users, nil
	}
	blockers, err := s.People.Blockers(ctx, c.Workspace, users, c.User)
	return slices.DeleteFunc(slices.Clone(users), func(user string) bool { return blockers[user] }), err
}

// RemoveMember takes a user out of a channel.
func (s *Service) RemoveMember(ctx context.Context, c channel.Caller, channelID, user string) (*protocol.MembersChanged, error) {
	if err := protocol.CheckID("user_id", user); err != nil {
		return nil, err
	}
	changed := &protocol.MembersChanged{ChannelID: channelID}
	return changed, s.changeMembers(ctx, &channel.RemoveMember{Caller: c, Target: user}, changed)
}

// UpdateMember makes a member an owner, or an ordinary member.
func (s *Service) UpdateMember(ctx context.Context, c channel.Caller, channelID, user string, update *protocol.UpdateMemberRequest) (*protocol.MembersChanged, error) {
	if update.Owner == nil {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "owner is required")
	}
	if err := protocol.CheckID("user_id", user); err != nil {
		return nil, err
	}
	changed := &protocol.MembersChanged{ChannelID: channelID}
	return changed, s.changeMembers(ctx, &channel.SetOwner{Caller: c, Target: user, Owner: *update.Owner}, changed)
}

func (s *Service) changeMembers(ctx context.Context, command channel.Command, changed *protocol.MembersChanged) error {
	result, err := s.Do(ctx, changed.ChannelID, command)
	changed.Seq, changed.MemberCount = result.Seq, result.MemberCount
	for _, member := range result.Members {
		changed.Members = append(changed.Members, channel.PublicMember(member))
	}
	return err
}

// Members returns a page of a channel's members, by user id.
func (s *Service) Members(ctx context.Context, c channel.Caller, channelID string, page Page) (*protocol.MemberPage, error) {
	after, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.viewWith(ctx, c, channelID, channel.Query{WithMembers: true, Brief: true})
	if err != nil {
		return nil, err
	}
	// The store is current about who is a member, but only the view about cursors.
	limit, withCursors := page.limit(protocol.MaxPageItems), channel.KindOf(view.Info).SharesReceipts()
	members := slices.DeleteFunc(view.Members, func(m *store.Member) bool { return m.UserId <= after.text })
	slices.SortFunc(members, func(a, b *store.Member) int { return cmp.Compare(a.UserId, b.UserId) })
	if !withCursors {
		if members, err = s.Backend.Members(ctx, view.ID, after.text, limit+1); err != nil {
			return nil, fmt.Errorf("list members: %w", err)
		}
	}
	result := &protocol.MemberPage{}
	if len(members) > limit {
		members = members[:limit]
		result.Paging = cursor{text: members[limit-1].UserId}.more()
	}
	var disabled map[string]bool
	if withCursors {
		// Ticks are shown even while the workspace's home, which knows this, is down.
		disabled, _ = s.People.Disabled(ctx, c.Workspace, userIDs(members))
	}
	for _, member := range members {
		public := view.PublicMember(member)
		public.Disabled = disabled[member.UserId]
		result.Members = append(result.Members, public)
	}
	return result, nil
}

func userIDs(members []*store.Member) []string {
	users := make([]string, len(members))
	for i, member := range members {
		users[i] = member.UserId
	}
	return users
}
