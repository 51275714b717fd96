package elastic

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/search/index"
)

// maxTerms is the most that one terms clause may hold by default.
const maxTerms = 65_536

// clause is the part of the server's query language that is used. It has one field set.
type clause struct {
	MatchAll      *struct{}      `json:"match_all,omitzero"`
	MatchNone     *struct{}      `json:"match_none,omitzero"`
	Term          *values        `json:"term,omitzero"`
	Terms         *channelSet    `json:"terms,omitzero"`
	Prefix        *values        `json:"prefix,omitzero"`
	Phrase        *values        `json:"match_phrase,omitzero"`
	Range         *ranges        `json:"range,omitzero"`
	Bool          *boolClause    `json:"bool,omitzero"`
	ConstantScore *constantScore `json:"constant_score,omitzero"`
}

// values names one field of a document, and a value for it.
type values struct {
	Workspace *string `json:"workspace,omitzero"`
	Channel   *string `json:"channel,omitzero"`
	Deleted   *bool   `json:"deleted,omitzero"`
	Terms     *string `json:"terms,omitzero"`
	Tags      *string `json:"tags,omitzero"`
}

type channelSet struct {
	Channel []string `json:"channel"`
}

type ranges struct {
	Seq     *bounds[uint64] `json:"seq,omitzero"`
	TS      *bounds[int64]  `json:"ts,omitzero"`
	Expires *bounds[int64]  `json:"expires,omitzero"`
}

type bounds[T int64 | uint64] struct {
	After   *T `json:"gt,omitzero"`
	From    *T `json:"gte,omitzero"`
	Before  *T `json:"lt,omitzero"`
	Through *T `json:"lte,omitzero"`
}

// boolClause needs one of Should to match only if it has no Filter.
type boolClause struct {
	Filter  []clause `json:"filter,omitempty"`
	MustNot []clause `json:"must_not,omitempty"`
	Should  []clause `json:"should,omitempty"`
}

type constantScore struct {
	Filter clause `json:"filter"`
	Boost  int    `json:"boost"`
}

func allOf(clauses ...clause) clause {
	if len(clauses) == 0 {
		return clause{MatchAll: &struct{}{}}
	}
	return clause{Bool: &boolClause{Filter: clauses}}
}

func anyOf(clauses ...clause) clause {
	if len(clauses) == 0 {
		return clause{MatchNone: &struct{}{}}
	}
	return clause{Bool: &boolClause{Should: clauses}}
}

// ranked returns the clause whose matches are a request's hits, and whose score is their rank.
func ranked(r *index.Request) clause {
	whole := &boolClause{
		Filter:  []clause{{Term: &values{Workspace: &r.Workspace}}, translate(r.Query)},
		MustNot: []clause{{Term: &values{Deleted: new(true)}}},
	}
	for _, boost := range r.Boosts {
		whole.Should = append(whole.Should, clause{ConstantScore: &constantScore{Filter: translate(boost.Query), Boost: boost.Weight}})
	}
	return clause{Bool: whole}
}

func translate(query index.Query) clause {
	switch q := query.(type) {
	case index.Phrase:
		return clause{Phrase: &values{Terms: new(string(q))}}
	case index.Prefix:
		return clause{Prefix: &values{Terms: new(string(q))}}
	case index.Tag:
		return clause{Term: &values{Tags: new(string(q))}}
	case index.Channels:
		return inChannels(q)
	case index.Between:
		return clause{Range: &ranges{TS: &bounds[int64]{From: new(int64(q.From)), Before: new(int64(q.Before))}}}
	case index.Expired:
		return clause{Range: &ranges{Expires: &bounds[int64]{Through: new(int64(q))}}}
	case index.All:
		return allOf(translateEach(q)...)
	case index.Any:
		return anyOf(translateEach(q)...)
	case index.Not:
		return clause{Bool: &boolClause{MustNot: []clause{translate(q.Query)}}}
	}
	panic(fmt.Sprintf("elastic: no translation for %T", query))
}

func translateEach(queries []index.Query) (clauses []clause) {
	for _, query := range queries {
		clauses = append(clauses, translate(query))
	}
	return clauses
}

// inChannels costs two clauses for each floor, and one for all the other channels. It
// keeps their order, so that the server knows a filter that it has cached.
func inChannels(channels index.Channels) clause {
	var whole []string
	var alternatives []clause
	for _, id := range slices.Sorted(maps.Keys(channels)) {
		if floor := channels[id]; floor == 0 {
			whole = append(whole, id)
		} else {
			alternatives = append(alternatives, allOf(clause{Term: &values{Channel: &id}}, clause{Range: &ranges{Seq: &bounds[uint64]{After: storedSeq(floor)}}}))
		}
	}
	for some := range slices.Chunk(whole, maxTerms) {
		alternatives = append(alternatives, clause{Terms: &channelSet{Channel: some}})
	}
	return anyOf(alternatives...)
}

func withinSpans(spans []index.Span) clause {
	var alternatives []clause
	for _, span := range spans {
		alternatives = append(alternatives, allOf(
			clause{Term: &values{Workspace: &span.Workspace}}, clause{Term: &values{Channel: &span.Channel}},
			clause{Range: &ranges{Seq: &bounds[uint64]{Through: storedSeq(span.Through)}}},
		))
	}
	return anyOf(alternatives...)
}

// storedSeq brings a bound within the server's signed integers.
func storedSeq(seq uint64) *uint64 { return new(min(seq, math.MaxInt64)) }
