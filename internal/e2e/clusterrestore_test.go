package e2e

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
	"github.com/dunlin-im/dunlin/tiering"
)

// snapshotOf returns a copy of a stopped region's store, in a store that is being restored, and of its objects.
func snapshotOf(s *server, name string) (*pebblestore.Store, objectstore.Store) {
	t, ctx := s.t, bounded(s.t)
	copied := must(pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: s.logger}))(t)
	t.Cleanup(func() { check(t, copied.Close()) })
	check(t, core.BeginRestore(ctx, copied))
	parts, release, err := s.stores[name].(*pebblestore.Store).Snapshot()
	check(t, err)
	defer release()
	for part, err := range parts {
		check(t, copied.Load(must(part, err)(t)))
	}
	objects := must(objectstore.OpenFolder(t.TempDir()))(t)
	for object, err := range backup.ServersObjects(ctx, s.plainObjectsIn(name).(objectstore.Copyable)) {
		content := must(s.plainObjectsIn(name).Read(ctx, must(object, err)(t).Key, 0, object.Size))(t)
		must(objects.Put(ctx, object.Key, content))(t)
		check(t, content.Close())
	}
	return copied, objects
}

func TestClusterRestoreAppliesTheLedgerInEveryRegion(t *testing.T) {
	place := must(objectstore.OpenFolder(t.TempDir()))(t)
	s := newServer(t, func(s *server) deployment {
		s.configure = func(region string, config *core.Config) {
			config.Ledger = &ledger.Config{Open: func(context.Context, string) (objectstore.Store, func(), error) { return place, func() {}, nil }}
			if region == abroad { // the other cores learn of it
				config.Ledger.Place = "the ledger"
			}
		}
		return clusterInMemory(s)
	})
	c, ctx, channels := s.deployment.(*clustered), bounded(t), []string{"far", "near"}
	eventually(t, "the ledger has begun", func() bool { return must(ledger.ReadPosition(ctx, s.stores[abroad]))(t).ID != "" })
	for _, id := range channels {
		s.create(protocol.KindPrivate, id, "eve", "bob")
		s.member("eve").say(id, "cold secret")
		s.member("bob").say(id, "stays")
	}
	must(s.counsel().CreateHold(ctx, protocol.HoldRequest{Matter: "old", Scope: protocol.Scope{Users: []string{"eve"}}}))(t)
	must(s.admin().ChangeRetention(ctx, protocol.RetentionChange{Retention: protocol.Retention{ColdAfter: new(protocol.Duration(time.Microsecond))}}))(t)
	s.tierNow()
	for _, id := range channels {
		s.member("eve").say(id, "hot secret")
	}
	epochOf := func() string {
		return s.member("bob").connect(dunlin.Options{Transport: dunlin.WebSocket}).Position().Epoch
	}
	epoch := epochOf()
	s.stop()
	stores, objects := make(map[string]store.Store), make(map[string]objectstore.Store)
	for _, name := range s.regions {
		stores[name], objects[name] = snapshotOf(s, name)
	}

	coldFar := collect(t, backup.ServersObjects(ctx, objects[abroad].(objectstore.Copyable)))[0].Key

	s.start()
	s.member("bob").say("far", "lost")
	must(s.counsel().ReleaseHold(ctx, "old"))(t)
	must(s.counsel().CreateHold(ctx, protocol.HoldRequest{Matter: "new", Scope: protocol.Scope{Channels: []string{"near"}}}))(t)
	erasure := must(s.counsel().CreateErasure(ctx, protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t)
	s.stop()

	links := c.join(gossip.Node{Name: "early", Role: protocol.NodeCore, Region: home, RelayAddr: "127.0.0.1:1"})
	early := core.ClusterConfig{Config: s.coreConfig(home, stores[home]), HomeRegion: home, Links: links, Listener: must(net.Listen("tcp", "127.0.0.1:0"))(t)}
	if _, err := core.Join(ctx, early); err == nil || !strings.Contains(err.Error(), "has not finished") {
		t.Fatalf("a core that started before the restore's end got %v", err)
	}
	links.Gossip.Close()
	c.storeOf = func(name string) store.Store { return stores[name] }
	for _, name := range s.regions {
		s.roleIn(name).objects = objects[name]
		config := s.coreConfig(name, stores[name])
		config.Ledger = nil
		acts, _, err := ledger.All(ctx, place, must(ledger.ReadPosition(ctx, stores[name]))(t))
		check(t, err)
		must(core.FinishRestore(ctx, config, name, acts, func(r *region.Region) error {
			emptied := *r
			emptied.Objects = must(objectstore.OpenFolder(t.TempDir()))(t)
			if whole, lacking := must(backup.Damage(ctx, r))(t), must(backup.Damage(ctx, &emptied))(t); len(whole) != 0 || len(lacking) != 1 {
				t.Errorf("the damage is %q, and without the bucket %q", whole, lacking)
			}
			return nil
		}, func(r *region.Region) error {
			outcomes, err := tiering.FinishErasures(ctx, r, tiering.Config{Name: name})
			if want := map[string]protocol.JobState{home: protocol.JobDeferred, abroad: protocol.JobDone}[name]; len(outcomes) != 1 || outcomes[0].State != want {
				t.Errorf("in %s the erasures are %+v, want one that is %s", name, outcomes, want)
			}
			return err
		}))(t)
	}

	if _, err := objects[abroad].Read(ctx, coldFar, 0, 1); !errors.Is(err, objectstore.ErrNotFound) {
		t.Errorf("the cold file with what was erased is still there: %v", err)
	}

	s.start()
	for _, id := range channels {
		s.member("bob").wantHistory(id, "stays")
	}
	if far, near := s.storedTexts("far"), s.storedTexts("near"); !slices.Equal(far, []string{"stays"}) || len(near) != 3 {
		t.Errorf("the channel that is free has %q, and the one that is held %q", far, near)
	}
	if holds := collect(t, s.counsel().Holds(ctx)); len(holds) != 2 || holds[0].ReleasedTS != 0 || holds[1].ReleasedTS == 0 {
		t.Errorf("the holds are %+v", holds)
	}
	if now := epochOf(); now == epoch || now == "" {
		t.Errorf("the epoch was %q and is %q", epoch, now)
	}
	must(s.counsel().ReleaseHold(ctx, "new"))(t)
	s.awaitErasure(erasure.ID, protocol.JobDone)

	check(t, place.Delete(ctx, must(ledger.ReadPosition(ctx, stores[home]))(t).ID+"/000000000001.json"))
	s.counsel().wantRefusal(http.StatusConflict, "POST /v1/admin/erasures", `{"user_id":"bob","confirm":true}`, "the erasure was not begun")
}
