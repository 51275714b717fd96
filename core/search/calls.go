package search

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// regionTimeout leaves a request time to answer without a region that is silent.
const regionTimeout = 10 * time.Second

// call is something that any core of a region can answer for it.
type call[In, Out any] struct {
	name  string
	serve func(*Indexer, context.Context, *In) (*Out, error)
}

var (
	findCall    = call[question, answer]{"search.find", (*Indexer).find}
	reindexCall = call[bool, protocol.RegionIndex]{"search.reindex", (*Indexer).reindex}
)

const wakeCall = "search.wake"

func (c call[In, Out]) here(ctx context.Context, s *Service, in *In) (*Out, error) {
	if s.indexer == nil {
		return nil, protocol.Errorf(protocol.CodeSearchOff, "search is off: the server has --no-search, or is a cluster with no --elasticsearch")
	}
	return c.serve(s.indexer, ctx, in)
}

func handle[In, Out any](s *Service, c call[In, Out]) {
	s.peers.Handle(c.name, func(ctx context.Context, body []byte) ([]byte, error) {
		in := new(In)
		if err := protocol.Unmarshal(body, in); err != nil {
			return nil, err
		}
		out, err := c.here(ctx, s, in)
		if err != nil {
			return nil, err
		}
		return protocol.Marshal(out)
	})
}

func (c call[In, Out]) ask(ctx context.Context, s *Service, region string, in *In) (*Out, error) {
	if region == s.peers.LocalRegion() {
		return c.here(ctx, s, in)
	}
	body, err := protocol.Marshal(in)
	if err == nil {
		body, err = s.peers.InRegion(ctx, region, c.name, body)
	}
	if err != nil {
		return nil, err
	}
	out := new(Out)
	return out, protocol.Unmarshal(body, out)
}

type outcome[Out any] struct {
	out *Out
	err error
}

// askEach asks the regions side by side.
func askEach[In, Out any](ctx context.Context, s *Service, regions []string, c call[In, Out], in func(region string) *In) []outcome[Out] {
	ctx, cancel := context.WithTimeout(ctx, regionTimeout)
	defer cancel()
	outcomes := make([]outcome[Out], len(regions))
	var asking sync.WaitGroup
	for i, region := range regions {
		asking.Go(func() { outcomes[i].out, outcomes[i].err = c.ask(ctx, s, region, in(region)) })
	}
	asking.Wait()
	return outcomes
}

// answer is what one region's index has for a question.
type answer struct {
	Result     index.Result
	Incomplete bool
}

func (ix *Indexer) find(ctx context.Context, q *question) (*answer, error) {
	requests, err := q.requests()
	if err != nil {
		return nil, err
	}
	a := &answer{Incomplete: ix.incomplete.Load()}
	for _, r := range requests {
		result, err := ix.Engine.Search(ctx, r)
		if errors.Is(err, index.ErrNoGeneration) {
			ix.Wake()
			return &answer{Incomplete: true}, nil
		}
		if err != nil {
			if !errors.Is(ctx.Err(), context.Canceled) {
				ix.warn("search the index", err)
			}
			return nil, protocol.Errorf(protocol.CodeUnavailable, "the search engine is not answering; chat is unaffected, and the index catches up by itself")
		}
		a.Result.Merge(result, q.Limit)
	}
	return a, nil
}

func (ix *Indexer) reindex(ctx context.Context, start *bool) (*protocol.RegionIndex, error) {
	if *start {
		if err := ix.start(ctx); err != nil {
			return nil, err
		}
	}
	return ix.status(ctx)
}
