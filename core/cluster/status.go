package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/protocol"
)

func statusMethod() method[Nothing, CoreStatus] {
	return method[Nothing, CoreStatus]{methodStatus, func(_ context.Context, n *Node, _ *Nothing) (*CoreStatus, error) {
		shards, err := protocol.Marshal(n.Shards.Status())
		return &CoreStatus{Sessions: int64(n.Shards.Directory.Sessions()), Shards: shards}, err
	}}
}

// Status asks every core what it serves. It returns every shard of each region that
// answered, in order, and the sessions that each core that answered knows, by name.
func (n *Node) Status(ctx context.Context) (shards []protocol.ShardStatus, sessions map[string]int) {
	var mu sync.Mutex
	byRegion, sessions := make(map[string][]protocol.ShardStatus), make(map[string]int)
	ask := func(peer *Peer) {
		var served []protocol.ShardStatus
		status, err := call(ctx, n, peer, statusMethod(), new(Nothing))
		if err != nil || protocol.Unmarshal(status.Shards, &served) != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		sessions[peer.Name] = int(status.Sessions)
		for number := len(byRegion[peer.Region]); number < peer.Shards; number++ {
			byRegion[peer.Region] = append(byRegion[peer.Region], protocol.ShardStatus{Region: peer.Region, Shard: number})
		}
		for _, shard := range served {
			// Of two cores that claim a shard, the one further along has the journal.
			if all := byRegion[peer.Region]; shard.Shard < len(all) && shard.Position > all[shard.Shard].Position {
				shard.Region, shard.Owner = peer.Region, peer.Name
				all[shard.Shard] = shard
			}
		}
	}
	ask(n.self(true))
	n.eachPeer(ask)
	for _, region := range slices.Sorted(maps.Keys(byRegion)) {
		shards = append(shards, byRegion[region]...)
	}
	return shards, sessions
}
