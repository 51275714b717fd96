package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func newCluster(t *testing.T) *clustered {
	return newServer(t, clusterInMemory).deployment.(*clustered)
}

func TestWorkspaceChoosesItsRegions(t *testing.T) {
	c := newCluster(t)
	admin := c.as(protocol.Identity{Workspace: "w", User: "root", Role: protocol.RoleAdmin})
	const put, create = "PUT /v1/admin/regions", "POST /v1/channels"
	admin.want(http.StatusBadRequest, create, `{"kind":"private","region":"abroad"}`)
	admin.want(http.StatusBadRequest, put, `{"home":"home","regions":["home","mars"]}`)
	admin.want(http.StatusBadRequest, put, `{"home":"home","regions":["abroad"]}`)
	admin.want(forbidden, "GET /v1/admin/status", "")
	c.member("alice").want(forbidden, create, `{"kind":"private","region":"abroad"}`)

	admin.want(ok, put, `{"home":"abroad","regions":["abroad"]}`)
	admin.want(http.StatusCreated, create, `{"kind":"private","id":"c","members":["root"]}`)
	admin.want(http.StatusConflict, put, `{"home":"home","regions":["home","abroad"]}`)
	admin.want(ok, put, `{"home":"abroad","regions":["home","abroad"]}`)
	admin.want(http.StatusBadRequest, create, `{"kind":"private","id":"c","region":"home"}`)
	admin.want(http.StatusCreated, create, `{"kind":"private","id":"d","region":"home"}`)
	admin.want(http.StatusConflict, put, `{"home":"abroad","regions":["abroad"]}`)
	admin.say("c", "stays abroad")

	c.restart()
	admin.wantHistory("c", "stays abroad")
	if found := must(admin.Channel(bounded(t), "c"))(t); found.Region != abroad {
		t.Errorf("the channel is in %q", found.Region)
	}
	for region, want := range map[string]bool{home: false, abroad: true} {
		if stored, err := c.storeOf(region).Channel(t.Context(), store.ChannelID{Workspace: "w", ID: "c"}); err != nil || (stored.Info != nil) != want {
			t.Errorf("region %s stores %v, %v", region, stored.Info, err)
		}
	}
}

func TestChannelsElsewhereOutliveTheHomeRegion(t *testing.T) {
	c := newCluster(t)
	c.create(protocol.KindPrivate, "far", "alice")
	c.create(protocol.KindPrivate, "near", "alice")
	for _, node := range c.cores {
		c.stopCore(node, (*gossip.Cluster).Leave)
	}
	c.startCore(c.cores[2]) // with nothing in memory, and no home to ask
	eventually(t, "the core abroad serves", c.settled)

	alice := c.member("alice")
	alice.say("far", "still here")
	if page := must(alice.ChannelPage(bounded(t), dunlin.Page{}))(t); len(page.Channels) != 1 || !slices.Equal(page.MissingRegions, []string{home}) {
		t.Errorf("channels = %+v", page)
	}
	events, pages := alice.dial().sync(protocol.SyncFrame{Cursors: map[string]uint64{"far": 1, "near": 1}})
	if len(events) != 1 || pages[0].LostChannels != nil || !slices.Equal(pages[0].MissingRegions, []string{home}) {
		t.Errorf("sync gave %+v, %+v", events, pages)
	}
	alice.want(http.StatusServiceUnavailable, "GET /v1/channels/near/messages", "")
	alice.want(http.StatusServiceUnavailable, "POST /v1/messages", `{"channel_id":"near","text":"x"}`)
}

// severable is one core's way to a store, which a test can cut.
type severable struct {
	store.Store
	cut *atomic.Bool
}

func (s severable) Append(ctx context.Context, shard int, position uint64, record []byte) error {
	if s.cut.Load() {
		return store.ErrFailing
	}
	return s.Store.Append(ctx, shard, position, record)
}

func (s severable) Checkpoint(ctx context.Context, shard int) (*store.Checkpoint, error) {
	if s.cut.Load() {
		return nil, store.ErrFailing
	}
	return s.Store.Checkpoint(ctx, shard)
}

func TestCoreThatLosesItsStoreStandsAside(t *testing.T) {
	c, cut := newCluster(t), new(atomic.Bool)
	c.stopCore(c.cores[0], (*gossip.Cluster).Leave)
	shared := c.storeOf
	c.storeOf = func(region string) store.Store { return severable{shared(region), cut} }
	c.startCore(c.cores[0])
	eventually(t, "the core has its shards back", c.settled)

	cut.Store(true)
	for i := range 16 {
		request := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: fmt.Sprint("c", i)}
		c.backend().say(must(c.backend().CreateChannel(bounded(t), request))(t).ID, "x")
	}
	if c.settled() {
		t.Error("the core that was cut off still has shards")
	}
	cut.Store(false)
	eventually(t, "the core has its shards back", c.settled)
}

// The sends have no idempotency keys, and the device never syncs.
func TestRollingRestartOfCoresGoesUnnoticed(t *testing.T) {
	c := newCluster(t)
	const channels = 6
	for i := range channels {
		must(c.backend().CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: fmt.Sprint("c", i), Members: []string{"alice"}}))(t)
	}
	d, sent := c.member("alice").dial(), 0
	during := func(change func()) {
		changed := make(chan struct{})
		go func() {
			defer close(changed)
			change()
		}()
		for done := false; !done; sent++ {
			select {
			case <-changed:
				done = true
			default:
			}
			for i := range channels {
				d.writef(`{"type":"send","channel_id":"c%d","text":%q}`, i, numbered(sent))
			}
			for range channels {
				d.ack()
			}
			for range channels {
				if f := d.expect(protocol.TypeMessage); f.Text != numbered(sent) || f.Seq != uint64(sent+2) || f.IdempotencyKey != "" {
					t.Fatalf("in round %d, got %s", sent, f.line)
				}
			}
		}
	}
	for _, node := range c.cores[:2] {
		during(func() { c.stopCore(node, (*gossip.Cluster).Leave) })
		during(func() {
			c.startCore(node)
			eventually(t, "the shards are shared again", c.settled)
		})
	}
}
