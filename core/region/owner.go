package region

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	copiesCall = "region.copies"
	// adoptRetry is how soon a shard that did not take a policy is offered it again.
	adoptRetry = time.Second
)

// Owner is a core's part: it answers for the shards that it serves, and keeps their
// policies up with those of the workspaces that it knows.
type Owner struct {
	region *Region
	shards *shard.Set
	wake   chan struct{} // capacity 1
	// policies has the *workspace.Workspace of each that has one, by id.
	policies sync.Map
}

// NewOwner registers the core's calls.
func NewOwner(r *Region, shards *shard.Set) *Owner {
	o := &Owner{region: r, shards: shards, wake: make(chan struct{}, 1)}
	r.Peers.Handle(shardsCall, o.serveShards)
	r.Peers.Handle(copiesCall, o.serveCopies)
	r.Peers.Handle(forgetCall, r.serveForget)
	r.Peers.Handle(rereadCall, r.serveReread)
	r.Workspaces.Watchers = append(r.Workspaces.Watchers, func(w *workspace.Workspace) {
		if w.Record().Policy != nil {
			o.policies.Store(w.ID(), w)
			wake.Poke(o.wake)
		}
	})
	return o
}

// Follow is told of each shard that comes to be served here.
func (o *Owner) Follow(context.Context, *shard.Feed) { wake.Poke(o.wake) }

// KeepPolicies finishes, until ctx ends, whatever a change of policy could not.
func (o *Owner) KeepPolicies(ctx context.Context) {
	for ctx.Err() == nil {
		pause := time.Hour
		for _, known := range o.policies.Range {
			w := known.(*workspace.Workspace)
			record := w.Record()
			if got := o.answer(ctx, question{Regions: record.Placement.Regions, Workspace: w.ID(), Policy: record.Policy}); got.failed {
				pause = adoptRetry
			}
		}
		retry.Sleep(ctx, pause, o.wake)
	}
}

type ownAnswer struct {
	answer
	failed bool
}

func (o *Owner) answer(ctx context.Context, q question) ownAnswer {
	a := ownAnswer{answer: answer{Count: o.shards.Count(), Shards: make(map[int]shardAnswer)}}
	var served []int
	if slices.Contains(q.Regions, o.region.Name) {
		served = o.shards.Served()
	}
	answers, _ := chat.Each(ctx, served, func(ctx context.Context, number int) (*shardAnswer, error) {
		return o.answerFor(ctx, number, q), nil
	})
	for i, got := range answers {
		if a.failed = a.failed || got == nil; got != nil {
			a.Shards[served[i]] = *got
		}
	}
	return a
}

// answerFor returns nil if the shard did not do what was asked.
func (o *Owner) answerFor(ctx context.Context, number int, q question) *shardAnswer {
	if (q.Policy != nil && o.shards.Adopt(ctx, number, q.Workspace, q.Policy) != nil) || (q.Flush && o.shards.Flush(ctx, number) != nil) {
		return nil
	}
	if usage := q.Arrived[number]; usage != nil && o.shards.Receive(ctx, number, q.Workspace, usage) != nil {
		return nil
	}
	a := &shardAnswer{Usage: o.shards.Usage(number, q.Workspace)}
	if !q.UnsweptBy.IsZero() {
		var err error
		if a.Unswept, err = o.shards.Unswept(ctx, number, q.Workspace, q.UnsweptBy); err != nil {
			return nil
		}
	}
	return a
}

func (o *Owner) serveShards(ctx context.Context, body []byte) ([]byte, error) {
	var q question
	if err := protocol.Unmarshal(body, &q); err != nil {
		return nil, err
	}
	return protocol.Marshal(o.answer(ctx, q).answer)
}

type copiesRequest struct {
	ID     store.ChannelID
	Doomed *store.Doomed
}

func (o *Owner) serveCopies(ctx context.Context, body []byte) ([]byte, error) {
	var request copiesRequest
	if err := protocol.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	return nil, o.region.Chat.DestroyCopies(ctx, request.ID, request.Doomed)
}

// CopiesOnCores is the one [chat.Copies] of a node that is not a core.
type CopiesOnCores struct{ Region *Region }

// Destroy implements [chat.Copies].
func (c CopiesOnCores) Destroy(ctx context.Context, id store.ChannelID, doomed *store.Doomed) error {
	body, err := protocol.Marshal(copiesRequest{id, doomed})
	if err == nil {
		_, err = c.Region.Peers.InRegion(ctx, c.Region.Name, copiesCall, body)
	}
	return err
}
