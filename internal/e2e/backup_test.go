package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestRestoreExpiresNothingByTheBackupsRetention(t *testing.T) {
	e := newEmbedded(t)
	ctx, hour := bounded(t), new(protocol.Duration(time.Hour))
	for _, id := range []string{"loosened", "due"} {
		e.create(protocol.KindPrivate, id, "ann")
		e.member("ann").say(id, "hello")
	}
	must(e.admin().ChangeRetention(ctx, protocol.RetentionChange{Retention: protocol.Retention{DeleteAfter: hour}}))(t)

	disk := vfs.NewCrashableMem()
	restored := must(pebblestore.Open("data/store", pebblestore.Options{FS: disk, Logger: e.logger}))(t)
	parts, release, err := e.store.Snapshot()
	check(t, err)
	for part, err := range parts {
		check(t, restored.Load(must(part, err)(t)))
	}
	release()
	must(e.admin().ChangeRetention(ctx, protocol.RetentionChange{ChannelID: "loosened", Retention: protocol.Retention{DeleteAfter: new(protocol.Never)}}))(t)
	latest := must(e.core.Region().Workspaces.Policy(ctx, protocol.DefaultWorkspace))(t)
	e.server.stop()

	e.stepClock(2 * time.Hour)
	acts := &ledger.Acts{Policies: map[string]*policy.Policy{protocol.DefaultWorkspace: latest}}
	must(core.Revive(ctx, e.coreConfig("local", restored), acts, func(*region.Region) error { return nil }))(t)
	check(t, restored.Close())
	e.disk = disk
	e.server.start()
	e.member("ann").wantHistory("loosened", "hello")
	e.member("ann").wantHistory("due")
}

func TestAClusterSaysThatItTakesNoBackup(t *testing.T) {
	s := newServer(t, clusterInMemory)
	if _, err := s.admin().Backup(bounded(t), dunlin.BackupOptions{}); err == nil || !strings.Contains(err.Error(), "only an embedded server") {
		t.Errorf("a backup gave %v", err)
	}
}
