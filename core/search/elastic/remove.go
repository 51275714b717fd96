package elastic

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxSpans keeps a search for what to drop within Lucene's 1,024 clauses.
	maxSpans = 250
	// removalPage is how many documents one search finds to remove.
	removalPage = 5000
)

// Drop implements [index.Engine].
func (e *Engine) Drop(ctx context.Context, g index.Generation, spans []index.Span) error {
	if len(spans) == 0 {
		return e.require(ctx, g)
	}
	for some := range slices.Chunk(spans, maxSpans) {
		for removed := removalPage; removed == removalPage; {
			err := e.refresh(ctx, g)
			if err == nil {
				removed, err = e.remove(ctx, g, withinSpans(some))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Expire implements [index.Engine].
func (e *Engine) Expire(ctx context.Context, g index.Generation, now protocol.TS) error {
	_, err := e.remove(ctx, g, translate(index.Expired(now)))
	return err
}

// remove deletes a page of a clause's matches. Deleting by query is an optional module.
func (e *Engine) remove(ctx context.Context, g index.Generation, matching clause) (removed int, err error) {
	reply, err := e.search(ctx, e.indicesOf(g), searchBody{Query: allOf(matching), Size: removalPage})
	if err != nil {
		return 0, err
	}
	var deletes []action
	for _, hit := range reply.Hits.Hits {
		deletes = append(deletes, action{Delete: &actionTarget{Index: hit.Index, ID: hit.ID}})
	}
	_, err = e.bulk(ctx, deletes)
	return len(deletes), err
}

// indicesOf names the marker too, so that a request fails if g does not exist.
func (e *Engine) indicesOf(g index.Generation) []string {
	return []string{e.marker(g), e.periodIndex(g, "*")}
}

// refresh lets searches see every earlier write.
func (e *Engine) refresh(ctx context.Context, g index.Generation) error {
	var reply struct {
		Shards shardCounts `json:"_shards"`
	}
	err := e.call(ctx, esapi.IndicesRefreshRequest{Index: e.indicesOf(g)}, &reply)
	if refusedAs(err, kindNoIndex) {
		return index.ErrNoGeneration
	} else if err = cmp.Or(err, reply.Shards.check()); err != nil {
		return fmt.Errorf("refresh the index: %w", err)
	}
	return nil
}
