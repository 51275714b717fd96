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
	changed := &protocol.MembersChanged{ChannelID: channelID}
	for _, command := range channel.NewAddMembers(c, add.UserIDs) {
		if err := s.changeMembers(ctx, c, command, changed); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// RemoveMember takes a user out of a channel.
func (s *Service) RemoveMember(ctx context.Context, c channel.Caller, channelID, user string) (*protocol.MembersChanged, error) {
	if err := protocol.CheckID("user_id", user); err != nil {
		return nil, err
	}
	changed := &protocol.MembersChanged{ChannelID: channelID}
	return changed, s.changeMembers(ctx, c, &channel.RemoveMember{Caller: c, Target: user}, changed)
}

func (s *Service) changeMembers(ctx context.Context, c channel.Caller, command channel.Command, changed *protocol.MembersChanged) error {
	result, err := s.do(ctx, c, changed.ChannelID, command)
	changed.Seq, changed.MemberCount = result.Seq, result.MemberCount
	for _, member := range result.Members {
		changed.Members = append(changed.Members, channel.PublicMember(member, false))
	}
	return err
}

// Members returns a page of a channel's members, by user id.
func (s *Service) Members(ctx context.Context, c channel.Caller, channelID string, page Page) (*protocol.MemberPage, error) {
	after, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, c, channelID, true)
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
	for _, member := range members {
		result.Members = append(result.Members, channel.PublicMember(member, withCursors))
	}
	return result, nil
}
