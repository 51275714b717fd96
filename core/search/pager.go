package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/protocol"
)

// checkStep is how many hits are read before the page's size is checked.
const checkStep = 50

// pager makes one page of one search.
type pager struct {
	*Service
	caller channel.Caller
	// The question's After is the last hit that was taken or found stale.
	question
	query   *query.Query
	matches index.Query

	page protocol.SearchPage
	// room is the bytes that the page may still take, and stale how many hits were left out.
	room, stale int
}

func (p *pager) limit() int { return cmp.Or(p.Request.Limit, protocol.DefaultSearchItems) }
func (p *pager) full() bool { return len(p.page.Messages) == p.limit() || p.room <= 0 }

func (p *pager) miss(regions ...string) {
	if len(regions) > 0 {
		p.page.MissingRegions = slices.Compact(slices.Sorted(slices.Values(append(p.page.MissingRegions, regions...))))
	}
}

// take adds hits that still hold, until the page is full, and returns how many are left.
func (p *pager) take(ctx context.Context, hits []index.Hit) (left int, err error) {
	left = len(hits)
	for step := range slices.Chunk(hits, checkStep) {
		if p.full() {
			break
		}
		current, err := p.read(ctx, step)
		if err != nil {
			return 0, err
		}
		for i := 0; i < len(step) && !p.full(); i++ {
			p.After, left = &step[i], left-1
			if !p.add(step[i], current[step[i].Channel]) {
				p.stale++
			}
		}
	}
	return left, nil
}

// present is some of a channel's messages, as the caller may see them now.
type present struct {
	view     *channel.View
	messages []protocol.Message
}

func (p *pager) read(ctx context.Context, hits []index.Hit) (map[string]*present, error) {
	seqs := map[string][]uint64{}
	for _, hit := range hits {
		seqs[hit.Channel] = append(seqs[hit.Channel], hit.Seq)
	}
	views, err := p.views(ctx, slices.Collect(maps.Keys(seqs)), channel.Query{User: p.User})
	if err != nil {
		return nil, err
	}
	current := map[string]*present{}
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(parallelReads)
	for _, view := range views {
		in := &present{view: view}
		current[view.ID.ID] = in
		reading.Go(func() (err error) {
			in.messages, err = p.chat.MessagesAt(ctx, p.caller, view, seqs[view.ID.ID])
			return err
		})
	}
	return current, reading.Wait()
}

// add reports whether the hit is a message that the caller may see, and still matches.
func (p *pager) add(hit index.Hit, in *present) bool {
	if in == nil {
		return false
	}
	m := messageAt(in.messages, hit.Seq)
	if m == nil || m.TS != hit.TS || !p.matches.Matches(new(documentOf(p.Workspace, channel.KindOf(in.view.Info), m, 0))) {
		return false
	}
	found := protocol.SearchHit{Message: *m, ChannelName: in.view.Info.Name, Permalink: protocol.Permalink(m.ChannelID, m.TS), Highlights: p.query.Highlights(m.Text)}
	for _, file := range m.Files {
		if highlights := p.query.Highlights(file.Name); len(highlights) > 0 {
			found.FileHighlights = append(found.FileHighlights, protocol.FileHighlight{FileID: file.ID, Highlights: highlights})
		}
	}
	p.page.Messages, p.room = append(p.page.Messages, found), p.room-weigh(m)
	return true
}

func (p *pager) finish(more bool) *protocol.SearchPage {
	switch {
	case p.Request.Cursor != "":
		p.page.Total = max(p.page.Total, len(p.page.Messages))
	case !more:
		p.page.Total = len(p.page.Messages)
	case p.page.Total < index.MaxTotal:
		p.page.Total = max(p.page.Total-p.stale, len(p.page.Messages))
	}
	if more {
		p.page.Paging = protocol.Paging{HasMore: true, NextCursor: formatCursor(&p.Request, p.page.Total, p.After)}
	}
	return &p.page
}
