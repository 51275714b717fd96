package search

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

// question is a search with all that is known of who asks. It goes to other regions as
// JSON, and each makes the same requests of it.
type question struct {
	Workspace, User string
	Request         protocol.SearchRequest
	Now             protocol.TS
	Horizons        horizons
	// Named holds the channels that each name after "in:" stands for.
	Named map[string][]string

	// Everything says that the caller may read every channel, and Public the public ones.
	Everything, Public bool
	// Channels holds where the caller's history begins in each of theirs, by region.
	Channels map[string]index.Channels

	After *index.Hit
	Limit int
}

// in returns the question without what concerns other regions.
func (q *question) in(region string) *question {
	local := *q
	// An embedded server's channels name no region.
	local.Channels = map[string]index.Channels{"": q.Channels[region]}
	if q.Channels[region] == nil {
		local.Channels[""] = q.Channels[""]
	}
	return &local
}

// parse returns the query with the request's own filters, but not the caller's permissions.
func (q *question) parse(channelsNamed func(string) []string) (*query.Query, error) {
	r := &q.Request
	zone, err := dates.Zone("time_zone", r.TimeZone)
	if err != nil {
		return nil, err
	}
	now := q.Now.Time().In(zone)
	parsed, err := query.Parse(r.Query, query.Asker{User: q.User, Now: now, ChannelsNamed: channelsNamed})
	if err != nil {
		return nil, err
	}
	if r.FromUser != "" {
		parsed.Filter(query.From(r.FromUser))
	}
	if len(r.ChannelIDs) > 0 {
		channels := make(index.Channels, len(r.ChannelIDs))
		for _, id := range r.ChannelIDs {
			channels[id] = 0
		}
		parsed.Filter(channels)
	}
	if r.DateRange != (protocol.DateRange{}) {
		between, err := query.Range(r.DateRange, now)
		parsed.Filter(between)
		return parsed, err
	}
	return parsed, nil
}

func (q *question) named(name string) []string { return q.Named[name] }

// match returns what a hit must match, for a caller who may read it.
func (q *question) match(parsed *query.Query) index.Query {
	match := index.All{parsed.Match(), index.Not{Query: index.Expired(q.Now)}}
	if hidden := q.Horizons.hidden(); len(hidden) > 0 {
		match = append(match, index.Not{Query: hidden})
	}
	return match
}

// requests returns one region's question as requests that no message answers twice.
func (q *question) requests() ([]*index.Request, error) {
	parsed, err := q.parse(q.named)
	if err != nil {
		return nil, err
	}
	var requests []*index.Request
	for _, readable := range q.readable() {
		r := &index.Request{Workspace: q.Workspace, Query: index.All{q.match(parsed), readable}, After: q.After, Limit: q.Limit}
		if cmp.Or(q.Request.Sort, protocol.ByRelevance) == protocol.ByRelevance {
			r.Boosts = parsed.Boosts()
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// readable divides what the caller may read into parts that are within [index.MaxFloors].
func (q *question) readable() []index.Query {
	if q.Everything {
		return []index.Query{index.All{}}
	}
	mine := q.Channels[""]
	first, floored := mine, index.Channels{}
	for id, floor := range mine {
		if floor > 0 {
			floored[id] = 0
		}
	}
	parts := []index.Query{nil}
	if len(floored) > index.MaxFloors {
		first = maps.Clone(mine)
		for ids := range slices.Chunk(slices.Collect(maps.Keys(floored))[index.MaxFloors:], index.MaxFloors) {
			part := index.Channels{}
			for _, id := range ids {
				part[id] = mine[id]
				delete(first, id)
			}
			parts = append(parts, part)
		}
	}
	if parts[0] = first; q.Public {
		// A public channel, too, may hide from a member what came before they joined.
		parts[0] = index.Any{index.All{query.Public, index.Not{Query: floored}}, first}
	}
	return parts
}
