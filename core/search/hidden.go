package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// freshTime is how long a message is taken to be hidden by no policy but the present one.
const freshTime = 10 * time.Second

// hiddenAmong returns the spans that are hidden for good and hold any of some changes.
//
// A drop leaves no record in the index, so whoever writes asks this afterwards. Then either
// it finds the message hidden, or the drop that follows the hiding also follows the write.
func hiddenAmong(ctx context.Context, from *chat.Service, changes []Change) (spans []index.Span, _ error) {
	now, lowest := protocol.TSOf(from.Now()), make(map[store.ChannelID]uint64)
	for i := range changes {
		c := &changes[i]
		message := cmp.Or(c.Edited, &c.Event.Message)
		id := store.ChannelID{Workspace: c.Workspace, ID: c.Event.ChannelID}
		// A stretch that is read again after a failed write may since have been truncated.
		if lowest[id] != 0 && lowest[id] <= message.Seq || c.Edited == nil && c.Event.Type != protocol.TypeMessage && c.Event.FromSeq <= 1 {
			continue
		}
		if message.TS > now-protocol.TS(freshTime.Microseconds()) {
			p, err := from.PolicyOf(ctx, c.Workspace)
			if err == nil && p.Cutoff(store.AgeHorizon, c.Kind, id.ID, now+protocol.TS(freshTime.Microseconds())) < int64(message.TS) {
				continue
			}
		}
		lowest[id] = message.Seq
	}
	views, err := briefViews(ctx, from, slices.SortedFunc(maps.Keys(lowest), func(a, b store.ChannelID) int { return cmp.Compare(a.Workspace, b.Workspace) }))
	for _, view := range views {
		if through := view.Marks.HiddenPrefix(); through >= lowest[view.ID] {
			spans = append(spans, index.Span{Workspace: view.ID.Workspace, Channel: view.ID.ID, Through: through})
		}
	}
	return spans, err
}

// briefViews takes channels in order of workspace.
func briefViews(ctx context.Context, from *chat.Service, ids []store.ChannelID) (all []*channel.View, _ error) {
	for len(all) < len(ids) {
		workspace := ids[len(all)].Workspace
		var some []string
		for _, id := range ids[len(all):] {
			if id.Workspace != workspace {
				break
			}
			some = append(some, id.ID)
		}
		views, err := from.Backend.Views(ctx, workspace, some, channel.Query{Brief: true})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(views, func(v *channel.View) bool { return len(v.Unreachable) > 0 }); i >= 0 {
			return nil, channel.RegionsDown(views[i].Unreachable...)
		}
		all = append(all, views...)
	}
	return all, nil
}
