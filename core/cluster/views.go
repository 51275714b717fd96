package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// viewsPerCall keeps an answer, with its channels' tails, well inside a link's limit.
const viewsPerCall = 64

// Views implements chat.Backend.
func (n *Node) Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error) {
	regions, unreachable, err := n.locate(ctx, workspace, ids)
	if err != nil {
		return nil, err
	}
	views, byRegion := make([]*channel.View, len(ids)), make(map[string][]*channel.View)
	for i, id := range ids {
		views[i] = &channel.View{ID: store.ChannelID{Workspace: workspace, ID: id}, Region: regions[i]}
		if regions[i] == "" {
			views[i].Unreachable = unreachable
		} else {
			byRegion[regions[i]] = append(byRegion[regions[i]], views[i])
		}
	}
	var asking sync.WaitGroup
	for region, views := range byRegion {
		asking.Go(func() {
			if err := n.viewRegion(ctx, region, views, query); err != nil {
				n.noteSilence(region, err)
				for _, view := range views {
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

// viewRegion fills views by asking each one's owner.
func (n *Node) viewRegion(ctx context.Context, region string, views []*channel.View, query channel.Query) error {
	return n.retry(ctx, region, func(t *topology) error {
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
		for owner, owned := range byOwner {
			for some := range slices.Chunk(owned, viewsPerCall) {
				asking.Go(func() {
					if err := n.viewAt(ctx, owner, some, query); err != nil {
						mu.Lock()
						defer mu.Unlock()
						views, failed = append(views, some...), err
					}
				})
			}
		}
		asking.Wait()
		return failed
	})
}

func (n *Node) viewAt(ctx context.Context, owner *Peer, views []*channel.View, query channel.Query) error {
	request := &ViewsRequest{Workspace: views[0].ID.Workspace, User: query.User, WithMembers: query.WithMembers, MovedAfter: int64(query.MovedAfter)}
	for _, view := range views {
		request.Ids = append(request.Ids, view.ID.ID)
	}
	answer, err := call(ctx, n, owner, viewsMethod(), request)
	if err != nil {
		return err
	}
	if answer.Failure != nil {
		return decodeFailure(answer.Failure)
	}
	if len(answer.Views) != len(views) {
		return fmt.Errorf("core %s gave %d views for %d channels", owner.Name, len(answer.Views), len(views))
	}
	for i, view := range views {
		wire := answer.Views[i]
		view.Info, view.Head, view.Member, view.Members, view.Tail = wire.Info, wire.Head, wire.Member, wire.Members, wire.Tail
	}
	return nil
}

func viewsMethod() method[ViewsRequest, Views] {
	return method[ViewsRequest, Views]{methodViews, func(ctx context.Context, n *Node, r *ViewsRequest) (*Views, error) {
		arriving, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		for _, id := range r.Ids {
			n.awaitShard(arriving, shard.NumberOf(store.ChannelID{Workspace: r.Workspace, ID: id}, n.Shards.Count()))
		}
		views, err := n.Shards.Views(ctx, r.Workspace, r.Ids, channel.Query{User: r.User, WithMembers: r.WithMembers, MovedAfter: protocol.TS(r.MovedAfter)})
		if errors.Is(err, shard.ErrNotOwner) {
			return &Views{Failure: encodeFailure(err)}, nil
		}
		if err != nil {
			return nil, err
		}
		answer := &Views{Views: make([]*View, len(views))}
		for i, v := range views {
			answer.Views[i] = &View{Info: v.Info, Head: v.Head, Member: v.Member, Members: v.Members, Tail: v.Tail}
		}
		return answer, nil
	}}
}
