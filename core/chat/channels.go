package chat

import (
	"cmp"
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// Channel returns one channel.
func (s *Service) Channel(ctx context.Context, c channel.Caller, channelID string) (*protocol.Channel, error) {
	view, err := s.viewWith(ctx, c, channelID, channel.Query{Brief: true})
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, c, []*channel.View{view})
	if err != nil {
		return nil, err
	}
	return &described[0], nil
}

// UpdateChannel changes a channel's name, metadata or options.
func (s *Service) UpdateChannel(ctx context.Context, c channel.Caller, channelID string, update *protocol.UpdateChannelRequest) (*protocol.Channel, error) {
	if err := update.Validate(); err != nil {
		return nil, err
	}
	if _, err := s.Do(ctx, channelID, &channel.Update{Caller: c, Request: *update}); err != nil {
		return nil, err
	}
	return s.Channel(ctx, c, channelID)
}

// SetPreferences changes the caller's own choices for a channel.
func (s *Service) SetPreferences(ctx context.Context, c channel.Caller, channelID string, update *protocol.PreferencesUpdate) (*protocol.Channel, error) {
	if err := update.Validate(); err != nil {
		return nil, err
	}
	if _, err := s.Do(ctx, channelID, &channel.SetPreferences{Caller: c, Request: *update}); err != nil {
		return nil, err
	}
	return s.Channel(ctx, c, channelID)
}

// DeleteChannel hides a channel from everyone, for good.
func (s *Service) DeleteChannel(ctx context.Context, c channel.Caller, channelID string) (*protocol.ChannelDeleted, error) {
	result, err := s.Do(ctx, channelID, &channel.DeleteChannel{Caller: c})
	return &protocol.ChannelDeleted{ChannelID: channelID, Seq: result.Seq}, err
}

// Browse returns a page of the workspace's public channels, by id, whose name or id
// holds query.
func (s *Service) Browse(ctx context.Context, c channel.Caller, query string, page Page) (*protocol.ChannelPage, error) {
	after, err := page.start()
	if err = cmp.Or(err, c.CheckBrowse()); err != nil {
		return nil, err
	}
	limit := page.limit(protocol.DefaultPageItems)
	ids, missing, err := s.Backend.PublicChannels(ctx, c.Workspace, query, after.text, limit+1)
	if err != nil {
		return nil, err
	}
	slices.Sort(ids)
	views, err := s.Backend.Views(ctx, c.Workspace, ids[:min(len(ids), limit)], channel.Query{User: c.User, Brief: true})
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool {
		missing = union(missing, v.Unreachable)
		return v.CheckRead(c) != nil
	})
	if err := witness(ctx, c, views...); err != nil {
		return nil, err
	}
	result, err := s.channelPage(ctx, c, views, limit, func(v *channel.View) cursor { return cursor{text: v.ID.ID} }, missing)
	if !result.HasMore && len(ids) > limit {
		result.Paging = cursor{text: ids[limit-1]}.more()
	}
	return result, err
}

func (s *Service) channelPage(ctx context.Context, c channel.Caller, views []*channel.View, limit int, place func(*channel.View) cursor, missing []string) (result *protocol.ChannelPage, err error) {
	count := 0
	for room := protocol.MaxPageBytes; count < min(len(views), limit) && room > 0; count++ {
		room -= views[count].Info.SizeVT() + views[count].Last.Weight()
	}
	if result = (&protocol.ChannelPage{MissingRegions: missing}); count < len(views) {
		result.Paging = place(views[count-1]).more()
	}
	result.Channels, err = s.describe(ctx, c, views[:count])
	return result, err
}

// describe returns channels in full.
func (s *Service) describe(ctx context.Context, c channel.Caller, views []*channel.View) ([]protocol.Channel, error) {
	channels, err := s.Summarize(ctx, views)
	for i := range channels {
		channels[i].LastMessage = views[i].LastMessage(c)
	}
	return channels, err
}

// Summarize returns channels as their views' user sees them, without their last
// messages. It reads only for the few whose badges are not whole.
func (s *Service) Summarize(ctx context.Context, views []*channel.View) ([]protocol.Channel, error) {
	channels, now := make([]protocol.Channel, len(views)), s.now()
	var partial []int
	for i, view := range views {
		badge := view.Badge()
		channels[i] = view.Public(now)
		if channels[i].UnreadCount, channels[i].MentionCount = badge.Unread, badge.Mentions; !badge.Whole() {
			partial = append(partial, i)
		}
	}
	_, err := Each(ctx, partial, func(ctx context.Context, i int) (_ struct{}, err error) {
		channels[i].UnreadCount, channels[i].MentionCount, err = s.History(views[i]).Counts(ctx)
		return struct{}{}, err
	})
	return channels, err
}
