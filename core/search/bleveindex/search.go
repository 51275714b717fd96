package bleveindex

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// search narrows each segment to candidates by its bitmaps, and checks candidates
// against their stored terms, the most promising first. Once the total is known it
// passes over whatever could not reach the page, so a common word costs about as much
// as a rare one.
func (g *generation) search(ctx context.Context, r *index.Request) (*index.Result, error) {
	s := &searcher{request: r, window: windowOf(r.Query), documents: newReader()}
	highest := 0
	for _, boost := range r.Boosts {
		highest += boost.Weight
	}
	s.waiting = make([][]candidates, highest+1)
	err := g.read(func(snapshot *scorch.IndexSnapshot) error {
		times := g.times.of(snapshot.Segments())
		for _, segment := range slices.Backward(snapshot.Segments()) {
			if err := cmp.Or(s.findCandidates(segment, times[segment.Id()]), ctx.Err()); err != nil {
				return err
			}
		}
		for ceiling := len(s.waiting) - 1; ceiling >= 0; ceiling-- {
			for _, c := range s.waiting[ceiling] {
				if err := s.take(ctx, c); err != nil {
					return err
				}
			}
			s.waiting[ceiling] = nil
		}
		return nil
	})
	s.result.Total = min(s.result.Total, index.MaxTotal)
	return &s.result, err
}

// windowOf returns times that every match lies between.
func windowOf(q index.Query) index.Between {
	window := index.Between{From: math.MinInt64, Before: math.MaxInt64}
	switch q := q.(type) {
	case index.Between:
		return q
	case index.All:
		for _, each := range q {
			w := windowOf(each)
			window = index.Between{From: max(window.From, w.From), Before: min(window.Before, w.Before)}
		}
	}
	return window
}

type searcher struct {
	request   *index.Request
	window    index.Between
	documents *reader
	// waiting has the candidates that are yet to be taken, by their ceiling.
	waiting [][]candidates
	result  index.Result
}

// candidates is documents of one segment that may match.
type candidates struct {
	*postings
	// They are numbers without except, which may be nil. Most are never worth working out.
	numbers, except *roaring.Bitmap
	// ceiling is the highest rank that any of them can have. It includes all of boosts,
	// by which they have not yet been divided.
	ceiling int
	boosts  []index.Boost
	// counted says that they all match, and are in the total already.
	counted bool
}

func (s *searcher) findCandidates(segment *scorch.SegmentSnapshot, times []blockTimes) error {
	entries, err := newPostings(segment)
	if err != nil {
		return err
	}
	entries.times = times
	workspace := s.request.Workspace
	b := entries.narrow(entries.alive(entries.of(workspaceEntry(workspace))), workspace, s.request.Query)
	s.result.Total += int(b.sure.GetCardinality())
	all := candidates{postings: entries, numbers: b.maybe, ceiling: len(s.waiting) - 1, boosts: s.request.Boosts}
	sure := all
	sure.numbers, sure.counted = b.sure, true
	s.putOff(sure, nil)
	s.putOff(all, b.sure)
	return entries.err
}

// putOff has candidates wait for their ceiling's turn, but for some among them.
func (s *searcher) putOff(c candidates, except *roaring.Bitmap) {
	if c.except = except; !c.numbers.IsEmpty() && (except == nil || except.GetCardinality() < c.numbers.GetCardinality()) {
		s.waiting[c.ceiling] = append(s.waiting[c.ceiling], c)
	}
}

// take checks those of some candidates that may have every boost, and puts off the others.
func (s *searcher) take(ctx context.Context, c candidates) error {
	if !s.counting(c) && !s.couldPlace(c.ceiling, 0, math.MaxInt64) {
		return nil
	}
	if c.except != nil && !c.except.IsEmpty() {
		c.numbers = roaring.AndNot(c.numbers, c.except)
	}
	for len(c.boosts) > 0 && c.numbers.GetCardinality() > documentsPerLookup {
		boost, others := c.boosts[0], c
		c.numbers, c.boosts = c.narrow(c.numbers, s.request.Workspace, boost.Query).maybe, c.boosts[1:]
		others.ceiling, others.boosts = c.ceiling-boost.Weight, c.boosts
		s.putOff(others, c.numbers)
	}
	return cmp.Or(c.err, s.check(ctx, c))
}

// check goes through the candidates block by block, from the last stored.
func (s *searcher) check(ctx context.Context, c candidates) error {
	numbers := c.numbers.ToArray()
	for end := len(numbers); end > 0; {
		block := numbers[end-1] / blockDocuments
		start := end - 1
		for start > 0 && numbers[start-1]/blockDocuments == block {
			start--
		}
		worthwhile, err := s.worthChecking(c, block, end-start)
		for i := end - 1; worthwhile && err == nil && i >= start; i-- {
			err = s.checkDocument(c, numbers[i])
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		end = start
	}
	return nil
}

// counting reports whether the total needs each of the candidates checked.
func (s *searcher) counting(c candidates) bool { return !c.counted && s.result.Total < index.MaxTotal }

// couldPlace reports whether a hit with at most a rank, between two times, could be on the page.
func (s *searcher) couldPlace(ceiling int, oldest, newest protocol.TS) bool {
	if after := s.request.After; after != nil && len(s.request.Boosts) == 0 && after.Rank == 0 && oldest > after.TS {
		return false
	}
	hits := s.result.Hits
	return len(hits) < s.request.Limit || index.Hit{Rank: ceiling, TS: newest}.Compare(hits[len(hits)-1]) < 0
}

func (s *searcher) worthChecking(c candidates, block uint32, candidates int) (bool, error) {
	const fewCandidates = 2
	times := &c.times[block]
	if candidates <= fewCandidates && times.newest.Load() == 0 {
		return true, nil // sooner than learning the block's times
	}
	oldest, newest, err := times.span(c.segment, block)
	inWindow := newest >= s.window.From && oldest < s.window.Before
	return inWindow && (s.counting(c) || s.couldPlace(c.ceiling, oldest, newest)), err
}

func (s *searcher) checkDocument(c candidates, number uint32) error {
	d, err := s.documents.load(c.segment.Segment(), number)
	if err != nil || !c.counted && !s.request.Query.Matches(d) {
		return err
	}
	if !c.counted {
		s.result.Total++
	}
	if !s.couldPlace(c.ceiling, d.TS, d.TS) {
		return nil
	}
	hit := index.Hit{Rank: s.request.Rank(d), TS: d.TS, Channel: d.Channel, Seq: d.Seq}
	if after := s.request.After; after != nil && hit.Compare(*after) <= 0 {
		return nil
	}
	if place, _ := slices.BinarySearchFunc(s.result.Hits, hit, index.Hit.Compare); place < s.request.Limit {
		hit.Channel = strings.Clone(hit.Channel)
		s.result.Hits = slices.Insert(s.result.Hits[:min(len(s.result.Hits), s.request.Limit-1)], place, hit)
	}
	return nil
}
