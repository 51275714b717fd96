package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// describeStep is how many channels of a list are read before its size is checked.
const describeStep = 128

// Channel returns one channel.
func (s *Service) Channel(ctx context.Context, c channel.Caller, channelID string) (*protocol.Channel, error) {
	view, err := s.view(ctx, c, channelID, false)
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, c, view)
	return &described.Channel, err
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
	ids, missing, err := s.Backend.ChannelsOf(ctx, c.Workspace, c.User)
	if err != nil {
		return nil, fmt.Errorf("list channels: %w", err)
	}
	views, err := s.Backend.Views(ctx, c.Workspace, ids, channel.Query{User: c.User})
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool {
		missing = union(missing, v.Unreachable)
		return v.Member == nil || (after != cursor{} && byActivity(activityOf(v), after) <= 0)
	})
	slices.SortFunc(views, func(a, b *channel.View) int { return byActivity(activityOf(a), activityOf(b)) })

	result := &protocol.ChannelPage{MissingRegions: missing}
	room := protocol.MaxPageBytes
	for step := range slices.Chunk(views[:min(len(views), page.limit(protocol.MaxPageItems))], describeStep) {
		if room <= 0 {
			break
		}
		all, err := eachView(ctx, step, func(ctx context.Context, view *channel.View) (description, error) { return s.describe(ctx, c, view) })
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(all) && room > 0; i++ {
			result.Channels, room = append(result.Channels, all[i].Channel), room-all[i].bytes
		}
	}
	if n := len(result.Channels); n < len(views) {
		result.Paging = activityOf(views[n-1]).more()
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
	summary.MentionCount, err = s.history().UnreadMentions(ctx, view)
	return summary, err
}

// description is a channel in full, and about how many bytes that is.
type description struct {
	protocol.Channel
	bytes int
}

func (s *Service) describe(ctx context.Context, c channel.Caller, view *channel.View) (d description, err error) {
	if d.Channel, err = s.summarize(ctx, view); err != nil {
		return d, err
	}
	last, err := s.history().LastMessage(ctx, view, view.HiddenThrough(c))
	if last != nil {
		d.LastMessage = new(channel.PublicEvent(view.ID.ID, last).Message)
	}
	d.bytes = view.Info.SizeVT() + last.Weight()
	return d, err
}
