package search

import (
	"context"
	"slices"
	"strconv"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxRounds bounds how often one page is asked for, when hits turn out to be stale.
const maxRounds = 4

// Service answers searches, from every region.
type Service struct {
	chat  *chat.Service
	peers peers.Peers
	// indexer is nil if this core has no engine.
	indexer *Indexer
}

// NewService registers the calls that it serves for other cores.
func NewService(chat *chat.Service, peers peers.Peers, indexer *Indexer) *Service {
	s := &Service{chat: chat, peers: peers, indexer: indexer}
	handle(s, findCall)
	handle(s, reindexCall)
	peers.Handle(wakeCall, func(context.Context, []byte) ([]byte, error) {
		if indexer != nil {
			indexer.Wake()
		}
		return nil, nil
	})
	peers.Handle(owedCall, func(_ context.Context, body []byte) ([]byte, error) {
		if number, err := strconv.Atoi(string(body)); err == nil && indexer != nil {
			indexer.remind(number)
		}
		return nil, nil
	})
	return s
}

// Search returns a page of the messages that match, from the workspace's regions.
func (s *Service) Search(ctx context.Context, c channel.Caller, regions []string, request *protocol.SearchRequest) (*protocol.SearchPage, error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	after, total, err := parseCursor(request)
	if err != nil {
		return nil, err
	}
	p := &pager{Service: s, caller: c, room: protocol.MaxPageBytes, page: protocol.SearchPage{Messages: []protocol.SearchHit{}, Total: total}}
	p.question = question{Workspace: c.Workspace, User: c.User, Request: *request, Now: protocol.TSOf(s.chat.Now()), After: after}
	if err := p.prepare(ctx); err != nil {
		return nil, err
	}
	more := true
	for round := 0; more && round < maxRounds && !p.full(); round++ {
		// One hit more than the page says whether there is another. Where some were
		// stale, more are likely to be.
		p.Limit = min(p.limit()<<round, protocol.MaxPageItems) + 1
		found, err := p.find(ctx, regions)
		if err != nil {
			return nil, err
		}
		if round == 0 && request.Cursor == "" {
			p.page.Total = found.Total
		}
		left, err := p.take(ctx, found.Hits[:min(len(found.Hits), p.Limit-1)])
		if err != nil {
			return nil, err
		}
		more = left > 0 || len(found.Hits) == p.Limit
	}
	return p.finish(more), nil
}

// find asks each region that has not failed, and merges. It fails only if all do.
func (p *pager) find(ctx context.Context, regions []string) (*index.Result, error) {
	regions = slices.DeleteFunc(slices.Clone(regions), func(region string) bool { return slices.Contains(p.page.MissingRegions, region) })
	var merged *index.Result
	var failure error = channel.RegionsDown(p.page.MissingRegions...)
	for i, a := range askEach(ctx, p.Service, regions, findCall, p.in) {
		if a.err != nil {
			failure = a.err
			p.miss(regions[i])
			continue
		}
		p.page.Incomplete = p.page.Incomplete || a.out.Incomplete
		if merged == nil {
			merged = &a.out.Result
		} else {
			merged.Merge(&a.out.Result, p.Limit)
		}
	}
	if merged == nil {
		return nil, failure
	}
	return merged, nil
}

// Reindex returns the state of each region's index. If start is set, it first begins a
// rebuild wherever none is under way.
func (s *Service) Reindex(ctx context.Context, regions []string, start bool) (*protocol.ReindexStatus, error) {
	status := &protocol.ReindexStatus{}
	var failure error
	answered := false
	for i, a := range askEach(ctx, s, regions, reindexCall, func(string) *bool { return &start }) {
		if answered = answered || a.err == nil; a.err != nil {
			failure, a.out = a.err, &protocol.RegionIndex{Error: s.chat.Refusal(a.err).Detail}
		}
		a.out.Region = regions[i]
		status.Regions = append(status.Regions, *a.out)
	}
	if !answered {
		return nil, failure
	}
	return status, nil
}
