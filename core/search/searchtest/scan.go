package searchtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
)

// EqualsScan fills an engine that has no generations with a corpus, and checks that each
// of count [Queries] gives the total of a plain scan, and the same hits in the same order,
// page by page up to [index.MaxTotal]. Every other query is by relevance, and every third
// is a member's, who may read only some channels.
func EqualsScan(ctx context.Context, s Subject, lines []Line, count int) error {
	if err := errors.Join(s.Create(ctx, first), s.Promote(ctx, first)); err != nil {
		return err
	}
	docs := Documents(lines)
	for batch := range slices.Chunk(docs, min(2000, len(docs)/7+1)) {
		if err := s.Write(ctx, first, batch); err != nil {
			return err
		}
	}
	s.settle()
	corpus := make([]scanned, len(docs))
	for i, d := range docs {
		corpus[i] = scanned{d.Key, d.Terms.Split(), d.Tags.Split()}
	}
	asker := query.Asker{Now: corpusStart, ChannelsNamed: func(string) []string { return nil }}
	permitted := someChannels(docs)
	found := 0
	for i, text := range Queries(1, lines, count) {
		q, err := query.Parse(text, asker)
		if err != nil {
			return err
		}
		r := index.Request{Workspace: workspace, Query: q.Match()}
		if i%3 == 0 {
			r.Query = index.All{r.Query, permitted}
		}
		if i%2 == 0 {
			r.Boosts = q.Boosts()
		}
		want := scan(corpus, &r)
		if err := comparePages(ctx, s, r, want); err != nil {
			return fmt.Errorf("query %d, %s: %w", i, text, err)
		}
		found += min(len(want), 1)
	}
	if found < count/2 {
		return fmt.Errorf("only %d of %d queries match anything, which shows too little", found, count)
	}
	return nil
}

// someChannels leaves out a few of the corpus's channels, hides the start of a few, and
// adds as many that are empty.
func someChannels(docs []index.Document) index.Channels {
	permitted, seen := index.Channels{}, 0
	for _, d := range docs {
		if d.Seq > 1 {
			continue
		}
		permitted[d.Channel+"-empty"] = 0
		if seen++; seen%5 == 1 && seen < index.MaxFloors {
			permitted[d.Channel] = 20
		} else if seen%5 != 0 {
			permitted[d.Channel] = 0
		}
	}
	return permitted
}

func comparePages(ctx context.Context, s Subject, r index.Request, want []index.Hit) error {
	total := min(len(want), index.MaxTotal)
	for seen := 0; seen < index.MaxTotal; seen += r.Limit {
		r.Limit = min(20+20*seen, 2000)
		got, err := s.Search(ctx, &r)
		if err != nil {
			return err
		}
		page := want[seen:min(seen+r.Limit, len(want))]
		if got.Total != total || !slices.Equal(got.Hits, page) {
			return fmt.Errorf("after %d hits came %d of %d: %.200s; a scan gives %d of %d: %.200s",
				seen, len(got.Hits), got.Total, names(got.Hits), len(page), total, names(page))
		}
		if len(page) < r.Limit {
			break
		}
		r.After = &page[len(page)-1]
	}
	return nil
}

// scanned is a document as the scan reads it. The scan shares no matching with any engine.
type scanned struct {
	index.Key
	terms, tags []string
}

func scan(corpus []scanned, r *index.Request) []index.Hit {
	var hits []index.Hit
	matches := matcher(r.Query)
	for i := range corpus {
		if d := &corpus[i]; matches(d) {
			hit := index.Hit{TS: d.TS, Channel: d.Channel, Seq: d.Seq}
			for _, boost := range r.Boosts {
				if matcher(boost.Query)(d) {
					hit.Rank += boost.Weight
				}
			}
			hits = append(hits, hit)
		}
	}
	slices.SortFunc(hits, index.Hit.Compare)
	return hits
}

func matcher(q index.Query) func(*scanned) bool {
	switch q := q.(type) {
	case index.Phrase:
		terms := index.Terms(q).Split()
		return func(d *scanned) bool {
			for at := 0; at+len(terms) <= len(d.terms); at++ {
				if slices.Equal(d.terms[at:at+len(terms)], terms) {
					return true
				}
			}
			return false
		}
	case index.Prefix:
		return func(d *scanned) bool {
			return slices.ContainsFunc(d.terms, func(term string) bool { return strings.HasPrefix(term, string(q)) })
		}
	case index.Tag:
		return func(d *scanned) bool { return slices.Contains(d.tags, string(q)) }
	case index.All:
		return atLeast(len(q), q)
	case index.Any:
		return atLeast(1, q)
	case index.Not:
		matches := matcher(q.Query)
		return func(d *scanned) bool { return !matches(d) }
	default:
		return func(d *scanned) bool { return q.Matches(&index.Document{Key: d.Key}) }
	}
}

func atLeast(needed int, queries []index.Query) func(*scanned) bool {
	var matchers []func(*scanned) bool
	for _, q := range queries {
		matchers = append(matchers, matcher(q))
	}
	return func(d *scanned) bool {
		matched := 0
		for _, matches := range matchers {
			if matches(d) {
				matched++
			}
		}
		return matched >= needed
	}
}
