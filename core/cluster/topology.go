package cluster

import (
	"context"
	"errors"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// ErrNoAnswer marks a call that may or may not have reached its core.
var ErrNoAnswer = errors.New("the core did not answer")

// Peer is a core that this one can reach, or this one itself.
type Peer struct {
	Name, Region string
	// Shards is how many its region has.
	Shards  int
	Serving bool
	// Call is nil for this core. If the link drops, the error is ErrNoAnswer.
	Call func(ctx context.Context, method uint32, body []byte) ([]byte, error)
}

// topology is the cluster as one core sees it at one moment. Two cores may disagree,
// which costs retries and takeovers; only the journal's fence settles who owns a shard.
type topology struct {
	peers []*Peer // every other core, serving or not
	// owners gives each shard's owner, in each region that some core is serving.
	owners map[string][]*Peer
	// replaced is closed when there is a later topology.
	replaced chan struct{}
}

// newTopology gives each shard to the serving core whose name scores highest with
// its number. So a core that comes or goes moves only the shards that it gains or had.
func newTopology(self *Peer, peers []*Peer) *topology {
	t := &topology{peers: peers, owners: make(map[string][]*Peer), replaced: make(chan struct{})}
	for _, core := range append([]*Peer{self}, peers...) {
		if !core.Serving || core.Shards <= 0 {
			continue
		}
		if t.owners[core.Region] == nil {
			t.owners[core.Region] = make([]*Peer, core.Shards)
		}
		for number, best := range t.owners[core.Region] {
			if best == nil || score(core.Name, number) > score(best.Name, number) {
				t.owners[core.Region][number] = core
			}
		}
	}
	return t
}

func score(core string, shard int) uint64 {
	return xxhash.Sum64String(core + "\x00" + strconv.Itoa(shard))
}

// ownerOf returns nil if no core is serving the region.
func (t *topology) ownerOf(region string, id store.ChannelID) *Peer {
	owners := t.owners[region]
	if owners == nil {
		return nil
	}
	return owners[id.Shard(len(owners))]
}

func (t *topology) ownsShard(self *Peer, number int) bool {
	owners := t.owners[self.Region]
	return number < len(owners) && owners[number].Name == self.Name
}
