package e2e

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

const (
	secret = "a-secret-for-tests-that-is-long-enough"
	// patience bounds every wait, so that a hang fails with a message.
	patience = time.Minute
)

// deployment is what stands behind a server's edge.
type deployment interface {
	// start returns the way to the cores, and stop ends them cleanly.
	start() relay.Connector
	stop()
	// tieringNode starts a region's tiering node, if the deployment has those, and returns
	// what the role works through.
	tieringNode(name string) (_ *region.Region, stop func())
	// settled reports whether all its parts have found each other.
	settled() bool
}

// server is an edge on a deployment, with a clock that tests can step.
type server struct {
	t         *testing.T
	logger    *slog.Logger
	url       string
	listen    string
	rateLimit float64
	skew      atomic.Int64
	// regions are those that the default workspace is allowed, home first.
	regions []string
	created int
	// realServers is set before a feature is prepared, if it is to run on them.
	realServers bool
	configure   func(region string, config *core.Config)
	// configureEdge, if set, changes the edge's configuration at every start.
	configureEdge func(*edge.Config)

	// stores has the one last given to a core of each region.
	stores map[string]store.Store
	tieringRoles
	watchers

	deployment deployment
	edge       *edge.Server
	running    bool
}

func newServer(t *testing.T, deploy func(*server) deployment) *server {
	t.Parallel()
	return newLoneServer(t, deploy)
}

// newLoneServer is for a test that no other may run beside.
func newLoneServer(t *testing.T, deploy func(*server) deployment) *server {
	s := &server{t: t, stores: make(map[string]store.Store), listen: "127.0.0.1:0", logger: slog.New(slog.NewTextHandler(newTestLog(t), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	s.deployment = deploy(s)
	s.start()
	if len(s.regions) > 1 {
		must(s.admin().SetRegions(bounded(t), protocol.Placement{Home: s.regions[0], Regions: s.regions}))(t)
	}
	return s
}

// testLog is a test's output until the test ends. A core on a failed disk can only be
// abandoned, and may log after that.
type testLog struct {
	mu sync.Mutex
	to io.Writer
}

func newTestLog(t *testing.T) *testLog {
	l := &testLog{to: t.Output()}
	t.Cleanup(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.to = io.Discard
	})
	return l
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(line)
}

func (s *server) coreConfig(region string, storage store.Store) core.Config {
	now := func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	config := core.Config{Store: storage, RateLimit: s.rateLimit, Now: now, Logger: s.logger}
	config.Files.Objects = s.plainObjectsIn(region)
	if s.stores[region] = storage; s.configure != nil {
		s.configure(region, &config)
	}
	if config.Archive == nil && config.Files.Objects != nil {
		config.Archive = parquetv1.NewArchive(config.Files.Objects, 0, s.logger)
	}
	s.roleIn(region).core = config
	return config
}

func (s *server) start() {
	s.t.Helper()
	verifier := must(token.NewVerifier(s.t.Context(), token.Config{Secrets: token.FixedSecret([]byte(secret))}))(s.t)
	config := edge.Config{Listen: s.listen, Verifier: verifier, Logger: s.logger, Linger: 100 * time.Millisecond, ResetSecret: []byte(secret), SignInSecrets: token.FixedSecret([]byte(secret))}
	if s.configureEdge != nil {
		s.configureEdge(&config)
	}
	cores := s.deployment.start()
	config.Telemetry = s.watched[edgeNode]
	s.edge = must(edge.Listen(config, cores))(s.t)
	// Registered now, it runs before the cleanups of whatever this start opened.
	s.running = true
	s.t.Cleanup(s.stop)
	s.listen, s.url = s.edge.Addr().String(), s.edge.URL()
	eventually(s.t, "the deployment has settled", s.deployment.settled)
	for _, region := range s.regions {
		s.startTiering(region)
	}
}

func (s *server) stop() {
	if !s.running {
		return
	}
	s.running = false
	check(s.t, s.edge.Shutdown(stopping(s.t)))
	s.stopAllTiering()
	s.deployment.stop()
}

func (s *server) restart() {
	s.stop()
	s.start()
}

// interrupt is the harshest restart that the deployment allows inside a test.
func (s *server) interrupt() {
	if e, ok := s.deployment.(*embedded); ok {
		e.crash(vfs.CrashCloneCfg{})
	} else {
		s.restart()
	}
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

// stopping is bounded for a cleanup, by which time the test's own context has ended.
func stopping(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, poll := bounded(t), time.Tick(5*time.Millisecond)
	for !holds() {
		select {
		case <-poll:
		case <-ctx.Done():
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
