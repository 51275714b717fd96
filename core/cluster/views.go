package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// viewsAnswerBytes ends an answer, whose channels' tails can be long, well inside a
// link's limit. The asker asks again for the rest.
const viewsAnswerBytes = 8 << 20

// Views implements chat.Backend.
func (n *Node) Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error) {
	regions, unreachable, err := n.locate(ctx, workspace, ids)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	views, byRegion := make([]*channel.View, len(ids)), make(map[string][]*channel.View)
	for i, id := range ids {
		views[i] = &channel.View{ID: store.ChannelID{Workspace: workspace, ID: id}, Region: regions[i], Asked: asked}
		if regions[i] == "" {
			views[i].Unreachable = unreachable
		} else {
			byRegion[regions[i]] = append(byRegion[regions[i]], views[i])
		}
	}
	var asking sync.WaitGroup
	for region, views := range byRegion {
		asking.Go(func() {
			if failed, err := n.viewRegion(ctx, region, views, query); err != nil {
				n.noteSilence(region, err)
				for _, view := range failed {
					*view = channel.View{ID: view.ID, Unreachable: []string{region}}
				}
			}
		})
	}
	asking.Wait()
	return views, ctx.Err()
}

func (n *Node) noteSilence(region string, err error) {
	if _, known := errors.AsType[*protocol.Error](err); !known && !errors.Is(err, context.Canceled) {
		n.Logger.Warn("a region did not answer", "region", region, "error", err)
	}
}

// viewRegion fills views by asking each one's owner, and returns those that it could not.
func (n *Node) viewRegion(ctx context.Context, region string, views []*channel.View, query channel.Query) ([]*channel.View, error) {
	err := n.retry(ctx, region, func(t *topology) error {
		byOwner := make(map[*Peer][]*channel.View)
		for _, view := range views {
			owner := t.ownerOf(region, view.ID)
			if owner == nil {
				return channel.RegionsDown(region)
			}
			byOwner[owner] = append(byOwner[owner], view)
		}
		var (
			asking sync.WaitGroup
			mu     sync.Mutex
			failed error
		)
		views = nil
		for owner, left := range byOwner {
			asking.Go(func() {
				var err error
				for len(left) > 0 && err == nil {
					left, err = n.viewAt(ctx, owner, left, query)
				}
				mu.Lock()
				defer mu.Unlock()
				views, failed = append(views, left...), cmp.Or(failed, err)
			})
		}
		asking.Wait()
		return failed
	})
	return views, err
}

// viewAt fills the first of views, as many as one answer holds, and returns the rest.
func (n *Node) viewAt(ctx context.Context, owner *Peer, views []*channel.View, query channel.Query) (rest []*channel.View, err error) {
	request := &ViewsRequest{Workspace: views[0].ID.Workspace, User: query.User, WithMembers: query.WithMembers, MovedAfter: int64(query.MovedAfter), Brief: query.Brief}
	for _, view := range views {
		request.Ids = append(request.Ids, view.ID.ID)
	}
	answer, err := call(ctx, n, owner, viewsMethod(), request)
	if err = cmp.Or(err, decodeFailure(answer.GetFailure())); err != nil {
		return views, err
	}
	if len(answer.Views) == 0 || len(answer.Views) > len(views) {
		return views, fmt.Errorf("core %s gave %d views for %d channels", owner.Name, len(answer.Views), len(views))
	}
	for i, wire := range answer.Views {
		view := views[i]
		view.Summary = store.Summary{Info: wire.Info, Head: wire.Head, Marks: wire.Marks, Last: wire.Last}
		view.Member, view.Members, view.Tail, view.Rows, view.Unreachable = wire.Member, wire.Members, wire.Tail, wire.Rows, wire.Unreachable
		view.ColdFailure = protocol.ColdFailure(decodeFailure(wire.ColdFailure))
	}
	return views[len(answer.Views):], nil
}

func viewsMethod() method[ViewsRequest, Views] {
	return method[ViewsRequest, Views]{methodViews, func(ctx context.Context, n *Node, r *ViewsRequest) (*Views, error) {
		arriving, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		for _, id := range r.Ids {
			n.awaitShard(arriving, store.ChannelID{Workspace: r.Workspace, ID: id}.Shard(n.Shards.Count()))
		}
		views, err := n.Shards.Views(ctx, r.Workspace, r.Ids, channel.Query{User: r.User, WithMembers: r.WithMembers, MovedAfter: protocol.TS(r.MovedAfter), Brief: r.Brief})
		if errors.Is(err, shard.ErrNotOwner) {
			return &Views{Failure: encodeFailure(err)}, nil
		}
		if err != nil {
			return nil, err
		}
		answer := new(Views)
		for i, bytes := 0, 0; i < len(views) && bytes < viewsAnswerBytes; i++ {
			v := views[i]
			answer.Views = append(answer.Views, &View{Info: v.Info, Head: v.Head, Marks: v.Marks, Last: v.Last, Member: v.Member, Members: v.Members, Tail: v.Tail, Rows: v.Rows, Unreachable: v.Unreachable})
			if v.ColdFailure != nil {
				answer.Views[i].ColdFailure = encodeFailure(v.ColdFailure)
			}
			bytes += answer.Views[i].SizeVT()
		}
		return answer, nil
	}}
}
