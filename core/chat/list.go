package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// listed is what decides whether a channel is on a page of a user's list.
type listed struct {
	activity cursor
	hidden   bool
}

func listedOf(v *channel.View) listed { return listed{activityOf(v), v.Preferences(0).Hidden} }

func activityOf(v *channel.View) cursor { return cursor{number: uint64(v.Head.Ts), text: v.ID.ID} }

// Channels returns a page of the caller's channels, latest activity first.
func (s *Service) Channels(ctx context.Context, c channel.Caller, withHidden bool, page Page) (*protocol.ChannelPage, error) {
	// A cursor is a place, and then perhaps the name of a listing that starts there.
	var name string
	page.Cursor, name, _ = strings.Cut(page.Cursor, ".")
	after, err := page.start()
	if err != nil {
		return nil, err
	}
	owner, limit := listOwner{c.Workspace, c.User}, page.limit(protocol.MaxPageItems)
	known := s.listings.take(name, owner)
	views, err := s.viewIfUnchanged(ctx, c, known.shown(limit+1, withHidden))
	var missing []string
	if views == nil && err == nil {
		views, missing, err = s.Memberships(ctx, c.Workspace, channel.Query{User: c.User, Brief: true})
		views, known = latestFirst(views, activityOf, after), listing{owner: owner}
		for i := 0; i < len(views) && len(views) > limit && len(missing) == 0; i++ {
			known.order = append(known.order, listedOf(views[i]))
		}
	}
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool { return !withHidden && v.Preferences(0).Hidden })
	result, err := s.channelPage(ctx, c, views, limit, activityOf, missing)
	if err == nil && result.HasMore && known.order != nil {
		known.next += len(known.shown(len(result.Channels), withHidden))
		result.NextCursor += "." + s.listings.keep(known)
	}
	return result, err
}

// viewIfUnchanged returns views of some channels, or nil unless all are still as listed.
func (s *Service) viewIfUnchanged(ctx context.Context, c channel.Caller, order []listed) ([]*channel.View, error) {
	if len(order) == 0 {
		return nil, nil
	}
	ids := make([]string, len(order))
	for i := range order {
		ids[i] = order[i].activity.text
	}
	views, err := s.Backend.Views(ctx, c.Workspace, ids, channel.Query{User: c.User, Brief: true})
	if err != nil || !slices.EqualFunc(views, order, func(v *channel.View, was listed) bool { return v.Member != nil && listedOf(v) == was }) {
		return nil, err
	}
	return views, nil
}
