package chat

import (
	"context"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
)

// Members are read stayPage at a time. Looking one up by name costs about membersPerLookup of those.
const stayPage, membersPerLookup = 5000, 200

// Stays returns the times in a channel of some users, or for nil of everyone who has ever
// been in it.
func (s *Service) Stays(ctx context.Context, view *channel.View, users map[string]bool) (map[string][]*store.Stay, error) {
	// Members come first, so that one who leaves meanwhile is found twice rather than never.
	stays, err := s.openStays(ctx, view, users)
	if err != nil {
		return nil, err
	}
	now, err := s.SystemView(ctx, view.ID)
	if err != nil {
		return nil, err
	}
	ended, err := s.History(now).EndedStays(ctx, users)
	for user, past := range ended {
		open := slices.DeleteFunc(stays[user], func(open *store.Stay) bool { return open.JoinedSeq <= past[len(past)-1].JoinedSeq })
		stays[user] = append(past, open...)
	}
	return stays, err
}

// Judge returns a policy as it bears on a view's channel. Only the owner's verdict binds.
func (s *Service) Judge(ctx context.Context, view *channel.View, p *policy.Policy) (_ *policy.Judge, err error) {
	var stays map[string][]*store.Stay
	if custodians := p.Custodians(); custodians != nil {
		stays, err = s.Stays(ctx, view, custodians)
	}
	return p.Judge(channel.KindOf(view.Info), view.ID.ID, func(user string) []*store.Stay { return stays[user] }), err
}

// openStays is Stays for present members alone.
func (s *Service) openStays(ctx context.Context, view *channel.View, users map[string]bool) (map[string][]*store.Stay, error) {
	stays := make(map[string][]*store.Stay)
	note := func(members []*store.Member) {
		for _, member := range members {
			if users == nil || users[member.UserId] {
				stays[member.UserId] = []*store.Stay{channel.OpenStay(member)}
			}
		}
	}
	if users != nil && uint64(len(users))*membersPerLookup < view.Head.GetMemberCount() {
		members, sure, err := s.membersNamed(ctx, view.ID, slices.Collect(maps.Keys(users)))
		if err != nil || sure {
			note(members)
			return stays, err
		}
	}
	for after := ""; ; {
		members, err := s.Backend.Members(ctx, view.ID, after, stayPage)
		if note(members); err != nil || len(members) < stayPage {
			return stays, err
		}
		after = members[stayPage-1].UserId
	}
}

// membersNamed is not sure if the channel cannot be viewed, or is deleted, which hides its members from views.
func (s *Service) membersNamed(ctx context.Context, id store.ChannelID, users []string) (members []*store.Member, sure bool, _ error) {
	views, err := Each(ctx, users, func(ctx context.Context, user string) ([]*channel.View, error) {
		return s.Backend.Views(ctx, id.Workspace, []string{id.ID}, channel.Query{User: user, Brief: true})
	})
	if err != nil {
		return nil, false, err
	}
	for _, view := range slices.Concat(views...) {
		if view.Info == nil || view.Info.DeletedTs != 0 {
			return nil, false, nil
		}
		if view.Member != nil {
			members = append(members, view.Member)
		}
	}
	return members, true, nil
}
