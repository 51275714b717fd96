package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// Channel returns one channel.
func (s *Service) Channel(ctx context.Context, c channel.Caller, channelID string) (*protocol.Channel, error) {
	view, err := s.view(ctx, c, channelID, false)
	if err != nil {
		return nil, err
	}
	described, _, err := s.describe(ctx, c, view)
	return &described, err
}

// UpdateChannel changes a channel's name or metadata.
func (s *Service) UpdateChannel(ctx context.Context, c channel.Caller, channelID string, update *protocol.UpdateChannelRequest) (*protocol.Channel, error) {
	if err := update.Validate(); err != nil {
		return nil, err
	}
	if _, err := s.do(ctx, c, channelID, &channel.Update{Caller: c, Request: update}); err != nil {
		return nil, err
	}
	return s.Channel(ctx, c, channelID)
}

// Channels returns a page of the caller's channels, latest activity first.
func (s *Service) Channels(ctx context.Context, c channel.Caller, page Page) (*protocol.ChannelPage, error) {
	after, err := page.start()
	if err != nil {
		return nil, err
	}
	ids, err := s.Store.ChannelsOf(ctx, c.Workspace, c.User)
	if err != nil {
		return nil, fmt.Errorf("list channels: %w", err)
	}
	views, err := s.Shards.Views(ctx, c.Workspace, ids, channel.Query{User: c.User})
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool {
		return v.Member == nil || (after != cursor{} && byActivity(activityOf(v), after) <= 0)
	})
	slices.SortFunc(views, func(a, b *channel.View) int { return byActivity(activityOf(a), activityOf(b)) })

	result := &protocol.ChannelPage{Channels: []protocol.Channel{}}
	total := 0
	for i, view := range views {
		if i == page.limit(protocol.MaxPageItems) || total >= protocol.MaxPageBytes {
			result.Paging = activityOf(views[i-1]).more()
			break
		}
		described, size, err := s.describe(ctx, c, view)
		if err != nil {
			return nil, err
		}
		result.Channels, total = append(result.Channels, described), total+size
	}
	return result, nil
}

func activityOf(v *channel.View) cursor { return cursor{number: uint64(v.Head.Ts), text: v.ID.ID} }

func byActivity(a, b cursor) int {
	return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(a.text, b.text))
}

// summarize returns a channel without its last message.
func (s *Service) summarize(ctx context.Context, view *channel.View) (summary protocol.Channel, err error) {
	summary = view.Public()
	summary.MentionCount, err = s.History.UnreadMentions(ctx, view)
	return summary, err
}

// describe returns a channel in full, and about how many bytes that is.
func (s *Service) describe(ctx context.Context, c channel.Caller, view *channel.View) (protocol.Channel, int, error) {
	described, err := s.summarize(ctx, view)
	if err != nil {
		return described, 0, err
	}
	last, err := s.History.LastMessage(ctx, view, view.HiddenThrough(c))
	if last != nil {
		described.LastMessage = new(channel.PublicEvent(view.ID.ID, last).Message)
	}
	return described, view.Info.SizeVT() + last.SizeVT(), err
}
