package export

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
)

// mostLinks bounds the later changes that are found one by one. More are found by reading on.
const mostLinks = 2000

// plan works out what the scope covers of the channel, and the only spans that can hold it.
func (c *channelExport) plan(ctx context.Context) (spans []span, err error) {
	var stays map[string][]*store.Stay
	if !c.All && !slices.Contains(c.Channels, c.id) {
		if stays, err = c.Region.Chat.Stays(ctx, c.log.view, c.custodians); err != nil {
			return nil, err
		}
	}
	c.coverage = policy.CoverageOf(&c.Scope, c.id, func(user string) []*store.Stay { return stays[user] })
	times, err := c.timesToRead(ctx)
	if err != nil {
		return nil, err
	}
	_, afterPoint, err := c.log.around(ctx, int64(c.AsOf), c.head)
	c.point = afterPoint - 1
	for i := 0; i < len(times) && err == nil; i++ {
		var s span
		if s, err = c.spanOf(ctx, times[i]); s.from <= s.through {
			spans = append(spans, s)
		}
	}
	spans = joined(spans)
	for i, sent := 0, len(spans); i < sent && err == nil; i++ {
		var changes []span
		changes, err = c.laterChanges(ctx, spans[i])
		spans = append(spans, changes...)
	}
	return joined(spans), err
}

// timesToRead returns the custodians' stays, or all of the dates if one of them may have
// written from outside the channel.
func (c *channelExport) timesToRead(ctx context.Context) ([]policy.Span, error) {
	if !c.head.Outsiders {
		return c.coverage.Spans, nil
	}
	var keys []store.RowKey
	for user := range c.coverage.Users {
		keys = append(keys, store.PastChannels(c.lease.Workspace, user).Row(c.id))
	}
	outside, err := c.Region.Chat.History(c.log.view).Rows(ctx, keys...)
	if len(outside) > 0 {
		return []policy.Span{c.coverage.Dates}, err
	}
	return c.coverage.Spans, err
}

func (c *channelExport) spanOf(ctx context.Context, times policy.Span) (span, error) {
	// An imported event can lie later in the log than its own time.
	through := times.Through + min(c.head.Displacement, math.MaxInt64-times.Through)
	before, _, fromErr := c.log.around(ctx, times.From-1, c.head)
	_, after, throughErr := c.log.around(ctx, through, c.head)
	return span{before + 1, min(after-1, c.point)}, cmp.Or(fromErr, throughErr)
}

// laterChanges returns where the edits, deletions, reactions and pins of some messages lie
// beyond them. A message's overlay names its last, and each of those the one before.
func (c *channelExport) laterChanges(ctx context.Context, messages span) (found []span, _ error) {
	if messages.through >= c.point {
		return nil, nil
	}
	var links []uint64
	rest := span{from: messages.through + 1}
	err := c.log.read(ctx, func(h history.Reader) error {
		return h.EachOverlay(ctx, messages.from, messages.through, func(_ uint64, overlay *store.Overlay) {
			for _, seq := range [...]uint64{overlay.LastEdit, overlay.LastChange} {
				if rest.through = max(rest.through, min(seq, c.point)); seq >= rest.from && len(links) <= mostLinks {
					links = append(links, seq)
				}
			}
		})
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(links)
	for i := 0; i < len(links); i++ {
		var change *store.Event
		if len(links) <= mostLinks {
			change, err = c.log.first(ctx, span{links[i], links[i]})
		}
		if err != nil && !isUnreadable(err) {
			return nil, err
		}
		if change == nil {
			return []span{rest}, nil
		}
		if change.Seq <= c.point {
			found = append(found, span{change.Seq, change.Seq})
		}
		if change.Previous >= rest.from {
			links = append(links, change.Previous)
		}
	}
	return found, nil
}

// joined sorts spans, and makes one of those that meet.
func joined(spans []span) (all []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, s := range spans {
		if n := len(all); n > 0 && s.from <= all[n-1].through+1 {
			all[n-1].through = max(all[n-1].through, s.through)
		} else {
			all = append(all, s)
		}
	}
	return all
}
