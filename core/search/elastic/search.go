package elastic

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

type searchBody struct {
	Query clause    `json:"query"`
	Size  int       `json:"size"`
	Sort  []sortKey `json:"sort,omitempty"`
	// After has a value for each key of Sort.
	After  []any    `json:"search_after,omitempty"`
	Fields []string `json:"docvalue_fields,omitempty"`
	// Stored is "_none_" to leave out the ids, which are costly to read.
	Stored    string `json:"stored_fields,omitzero"`
	CountUpTo int    `json:"track_total_hits"`
}

// sortKey has one field set, to its direction.
type sortKey struct {
	Score   string `json:"_score,omitzero"`
	TS      string `json:"ts,omitzero"`
	Channel string `json:"channel,omitzero"`
}

type searchReply struct {
	TimedOut bool        `json:"timed_out"`
	Shards   shardCounts `json:"_shards"`
	Hits     struct {
		Total struct {
			Value int `json:"value"`
		} `json:"total"`
		Hits []struct {
			Index  string  `json:"_index"`
			ID     string  `json:"_id"`
			Score  float64 `json:"_score"`
			Fields struct {
				Channel [1]string `json:"channel"`
				Seq     [1]uint64 `json:"seq"`
				TS      [1]int64  `json:"ts"`
			} `json:"fields"`
		} `json:"hits"`
	} `json:"hits"`
}

type shardCounts struct {
	Total  int `json:"total"`
	Failed int `json:"failed"`
}

func (s shardCounts) check() error {
	if s.Failed > 0 {
		return fmt.Errorf("%d of %d shards of the search server failed", s.Failed, s.Total)
	}
	return nil
}

// Search implements [index.Engine].
func (e *Engine) Search(ctx context.Context, r *index.Request) (*index.Result, error) {
	body := searchBody{
		Query: ranked(r), Size: r.Limit, CountUpTo: index.MaxTotal, Fields: []string{"channel", "seq", "ts"}, Stored: "_none_",
		Sort: []sortKey{{Score: "desc"}, {TS: "desc"}, {Channel: "asc"}},
	}
	if r.After != nil {
		body.After = []any{r.After.Rank, int64(r.After.TS), r.After.Channel}
	}
	// Sorted by time alone, the server skips what is too old to be on the page.
	if len(r.Boosts) == 0 && (r.After == nil || r.After.Rank == 0) {
		body.Sort, body.After = body.Sort[1:], body.After[min(1, len(body.After)):]
	}
	reply, err := e.search(ctx, []string{e.prefix}, body)
	if err != nil {
		return nil, err
	}
	result := &index.Result{Total: min(reply.Hits.Total.Value, index.MaxTotal)}
	for _, hit := range reply.Hits.Hits {
		found := hit.Fields
		result.Hits = append(result.Hits, index.Hit{Rank: int(hit.Score), TS: protocol.TS(found.TS[0]), Channel: found.Channel[0], Seq: found.Seq[0]})
	}
	return result, nil
}

// search fails rather than give part of the answer.
func (e *Engine) search(ctx context.Context, indices []string, body searchBody) (*searchReply, error) {
	var reply searchReply
	err := e.call(ctx, esapi.SearchRequest{Index: indices, Body: encode(body), AllowPartialSearchResults: new(false)}, &reply)
	if refusedAs(err, kindNoIndex) {
		return nil, index.ErrNoGeneration
	}
	if reply.TimedOut {
		err = errors.New("the search server ran out of time")
	}
	if err = cmp.Or(err, reply.Shards.check()); err != nil {
		return nil, fmt.Errorf("search the index: %w", err)
	}
	return &reply, nil
}
