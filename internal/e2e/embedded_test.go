package e2e

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// embedded is one core on an in-memory disk that keeps only synced writes through a crash.
type embedded struct {
	*server
	disk *vfs.MemFS
	// fault, if set, fails the disk operations for which it returns an error.
	fault atomic.Pointer[errorfs.InjectorFunc]

	store *pebblestore.Store
	core  *core.Embedded
}

func embed(s *server) deployment {
	s.regions = []string{"local"}
	return &embedded{server: s, disk: vfs.NewCrashableMem()}
}

func newEmbedded(t *testing.T) *embedded { return newServer(t, embed).deployment.(*embedded) }

func (e *embedded) start() relay.Connector {
	disk := errorfs.Wrap(e.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fault := e.fault.Load(); fault != nil {
			return (*fault)(op)
		}
		return nil
	}))
	e.store = must(pebblestore.Open("data/store", pebblestore.Options{FS: disk, Logger: e.logger}))(e.t)
	config := e.coreConfig("local", e.store)
	config.Telemetry = e.watcher(protocol.NodeEmbedded, edgeNode, "local")
	e.store.Measure(config.Telemetry)
	e.core = must(core.Open(e.t.Context(), config))(e.t)
	return e.core
}

func (e *embedded) tieringNode(string) (*region.Region, func()) { return e.core.Region(), func() {} }

func (*embedded) settled() bool { return true }

func (e *embedded) stop() {
	check(e.t, e.core.Close(stopping(e.t)))
	check(e.t, e.store.Close())
}

// crash cuts every client off, and starts again from what the disk would hold after
// a loss of power at that moment.
func (e *embedded) crash(unsynced vfs.CrashCloneCfg) {
	ended, cancel := context.WithCancel(e.t.Context())
	cancel()
	_ = e.edge.Shutdown(ended) // it reports the clients that it cut off
	survivor := e.disk.CrashClone(unsynced)
	if e.fault.Swap(nil) != nil {
		// A core on a failed disk can only be abandoned, with whatever waits for that disk.
		go e.roleIn("local").take()()
		_ = e.core.Close(ended)
	} else {
		e.stopAllTiering()
		e.stop()
	}
	e.disk = survivor
	e.server.start()
}
