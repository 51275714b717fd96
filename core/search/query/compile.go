package query

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/search/index"
)

// Filter narrows the query by a condition that was not typed.
func (q *Query) Filter(filter index.Query) { q.filters = append(q.filters, filter) }

// Match returns what a hit must match. An empty query matches nothing, and so does one
// whose only words have no terms.
func (q *Query) Match() index.Query {
	all := append(allOf(q.wanted), q.filters...)
	for _, alternatives := range []index.Any{q.authors, q.channels} {
		if len(alternatives) > 0 {
			all = append(all, alternatives)
		}
	}
	if len(all) == 0 || q.unfindable && len(q.wanted) == 0 {
		return index.Any{}
	}
	return all
}

// boostedRuns bounds the words that count toward relevance one by one.
const boostedRuns = 4

// Boosts returns what makes a hit relevant. Every hit has every word, so what tells
// them apart is whether the words are together and in order, whole rather than begun,
// repeated, and much of the message.
func (q *Query) Boosts() []index.Boost {
	if len(q.wanted) == 0 {
		return nil
	}
	var boosts []index.Boost
	var together []string
	for i, r := range q.wanted {
		together = append(together, r.terms...)
		switch {
		case i >= boostedRuns || len(r.terms) > 1:
		case r.prefix:
			boosts = append(boosts, index.Boost{Query: index.Phrase(index.Join(r.terms...)), Weight: 2})
		case telling(r.terms[0]):
			boosts = append(boosts, index.Boost{Query: repeats(r.terms[0]), Weight: 2})
		}
	}
	if len(q.wanted) > 1 {
		boosts = append(boosts, index.Boost{Query: index.Phrase(index.Join(together...)), Weight: 4})
	}
	for _, b := range brevity {
		boosts = append(boosts, index.Boost{Query: b.tag, Weight: 1})
	}
	return slices.Clip(boosts)
}
