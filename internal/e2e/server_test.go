package e2e

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/internal/token"
)

const (
	secret = "a-secret-for-tests-that-is-long-enough"
	// patience bounds every wait, so that a hang fails with a message.
	patience = time.Minute
)

// server is an embedded server on an in-memory disk that keeps only synced writes
// through a crash, with a clock that tests can step.
type server struct {
	t         *testing.T
	url       string
	listen    string
	rateLimit float64

	disk *vfs.MemFS
	// fault, if set, fails the disk operations for which it returns an error.
	fault atomic.Pointer[errorfs.InjectorFunc]
	skew  atomic.Int64

	store *pebblestore.Store
	core  *core.Embedded
	edge  *edge.Server
}

func newServer(t *testing.T, options ...func(*server)) *server {
	t.Parallel()
	s := &server{t: t, listen: "127.0.0.1:0", disk: vfs.NewCrashableMem()}
	for _, option := range options {
		option(s)
	}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *server) start() {
	s.t.Helper()
	logger := slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	disk := errorfs.Wrap(s.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fault := s.fault.Load(); fault != nil {
			return (*fault)(op)
		}
		return nil
	}))
	ctx := s.t.Context()
	s.store = must(pebblestore.Open("data/store", pebblestore.Options{FS: disk, Logger: logger}))(s.t)
	now := func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	s.core = must(core.Open(ctx, core.Config{Store: s.store, RateLimit: s.rateLimit, Now: now, Logger: logger}))(s.t)
	verifier := must(token.NewVerifier(ctx, token.Config{Secret: []byte(secret)}))(s.t)
	s.edge = must(edge.Listen(edge.Config{Listen: s.listen, Verifier: verifier, Logger: logger, Linger: 100 * time.Millisecond}, s.core))(s.t)
	s.listen, s.url = s.edge.Addr().String(), s.edge.URL()
}

func (s *server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	check(s.t, s.edge.Shutdown(ctx))
	check(s.t, s.core.Close(ctx))
	check(s.t, s.store.Close())
}

func (s *server) restart() {
	s.stop()
	s.start()
}

// crash cuts every client off, and starts again from what the disk would hold after
// a loss of power at that moment.
func (s *server) crash(unsynced vfs.CrashCloneCfg) {
	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	_ = s.edge.Shutdown(ended) // it reports the clients that it cut off
	survivor := s.disk.CrashClone(unsynced)
	if s.fault.Swap(nil) != nil {
		_ = s.core.Close(ended) // a core on a failed disk can only be abandoned
	} else {
		check(s.t, s.core.Close(s.t.Context()))
		check(s.t, s.store.Close())
	}
	s.disk = survivor
	s.start()
}

func (s *server) stepClock(by time.Duration) { s.skew.Add(int64(by)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives a call's result, and fails the test on its error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// bounded returns a context that ends with the test or its patience.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}
