package index

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// MaxTotal is where counting stops.
	MaxTotal = 10_000
	// MaxFloors bounds the entries above zero in all of a request's [Channels]. With
	// the limit on a query's words, it keeps a request within Lucene's 1,024 clauses.
	MaxFloors = 250
)

// Request is one search.
type Request struct {
	// Workspace is the only one whose documents match.
	Workspace string
	Query     Query
	// Boosts give each hit its rank. With none, hits are newest first.
	Boosts []Boost
	// After, if set, leaves out that hit and those before it. It need not exist.
	After *Hit
	// Limit bounds the hits. It is from 1 to 2,000.
	Limit int
}

// Boost adds a positive weight to the rank of the hits that match its query.
type Boost struct {
	Query  Query
	Weight int
}

// Rank returns the rank of a document that matches.
func (r *Request) Rank(d *Document) int {
	rank := 0
	for _, boost := range r.Boosts {
		if boost.Query.Matches(d) {
			rank += boost.Weight
		}
	}
	return rank
}

// Hit is a document that matched.
type Hit struct {
	Rank    int
	TS      protocol.TS
	Channel string
	Seq     uint64
}

// Compare orders hits: highest rank, then newest, then by the bytes of the channel's id.
func (h Hit) Compare(other Hit) int {
	return cmp.Or(cmp.Compare(other.Rank, h.Rank), cmp.Compare(other.TS, h.TS), cmp.Compare(h.Channel, other.Channel))
}

// Result is the first hits, in order.
type Result struct {
	Hits []Hit
	// Total counts every match, whatever After and Limit are, up to MaxTotal.
	Total int
}

// Merge adds the result of the same search over other documents, and keeps limit hits.
func (r *Result) Merge(other *Result, limit int) {
	r.Total = min(r.Total+other.Total, MaxTotal)
	r.Hits = append(r.Hits, other.Hits...)
	slices.SortFunc(r.Hits, Hit.Compare)
	r.Hits = r.Hits[:min(len(r.Hits), limit)]
}
