package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
	"github.com/dunlin-im/dunlin/protocol"
)

func newNode(t *testing.T, config Config) *Node {
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	n := New(config)
	t.Cleanup(n.Close)
	return n
}

func get(n *Node, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	n.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer
}

func scrape(t *testing.T, n *Node) telemetrytest.Samples {
	samples, err := telemetrytest.Parse(get(n, "/metrics").Body)
	if err != nil {
		t.Fatal(err)
	}
	return samples
}

func TestReadinessFollowsWhatTheNodeNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Config{})
		want := func(code int, status Status, cause string) {
			t.Helper()
			synctest.Wait()
			got := get(n, "/readyz")
			if body := got.Body.String(); got.Code != code || !strings.Contains(body, `"status":"`+string(status)) || !strings.Contains(body, cause) {
				t.Errorf("/readyz = %d %s, want %d, %s and %q", got.Code, body, code, status, cause)
			}
			if alive := get(n, "/healthz"); alive.Code != http.StatusOK {
				t.Errorf("/healthz = %d", alive.Code)
			}
		}
		var store error
		var hangs atomic.Bool
		n.Depends("store", Required, func() error { return store })
		n.Probes("cache", Optional, func(ctx context.Context) error {
			if hangs.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		want(503, Starting, "")
		serving, drain := context.WithCancel(t.Context())
		n.Serving(serving)
		want(200, OK, "")
		hangs.Store(true)
		time.Sleep(probeInterval + probeTimeout)
		want(200, Degraded, `"name":"cache","required":false,"up":false`)
		store = errors.New("it is full")
		want(503, Failing, "it is full")
		store = nil
		hangs.Store(false)
		time.Sleep(probeInterval)
		want(200, OK, "")
		drain()
		want(503, Draining, "")
	})
}

func TestProfilesAreServedButNotTheCommandLine(t *testing.T) {
	n := newNode(t, Config{})
	for path, want := range map[string]int{"/debug/pprof/": 200, "/debug/pprof/goroutine": 200, "/debug/pprof/cmdline": 404, "/debug/vars": 404} {
		if got := get(n, path).Code; got != want {
			t.Errorf("%s = %d, want %d", path, got, want)
		}
	}
}

func TestUndeclaredValueMakesNoSeries(t *testing.T) {
	n := newNode(t, Config{})
	counters := NewCounters(n, "things_total", "Things.", "kind", "known")
	counters.Count("made up")
	if things := scrape(t, n).Of("dunlin_things_total"); len(things) != 2 || things.Of("dunlin_things_total", "kind=other").Sum() != 1 {
		t.Errorf("got %v", things)
	}
}

func TestSwitchedOffCostsNoAllocation(t *testing.T) {
	var n *Node
	counters, histogram := n.Errors("edge"), n.Histogram("wait_seconds", "", nil)
	if allocations := testing.AllocsPerRun(10, func() {
		counters.Count(protocol.CodeInternal)
		histogram.Since(histogram.Start())
		n.Follow(n.Sample("request", sampled).Context(), "step").End(nil)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

const sampled, unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"

func tracing(t *testing.T, ratio float64, collector http.Handler) *Node {
	server := httptest.NewServer(collector)
	t.Cleanup(server.Close)
	to, err := CollectorURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return newNode(t, Config{Collector: to, TraceRatio: ratio})
}

func TestSampling(t *testing.T) {
	for _, tt := range []struct {
		name, fromClient string
		ratio            float64
		want             bool
	}{
		{"all", "", 1, true},
		{"none", "", 0, false},
		{"a client's choice to trace stands", sampled, 0, true},
		{"so does its choice not to", unsampled, 1, false},
		{"a broken context is as none", "00-secret-01", 1, true},
		{"and cannot ask", "00-secret-01", 0, false},
	} {
		got := tracing(t, tt.ratio, new(telemetrytest.Collector)).Sample("request", tt.fromClient).Context()
		if (got != "") != tt.want || strings.Contains(got, "secret") {
			t.Errorf("%s: the context is %q", tt.name, got)
		}
	}
}

func TestClientsCannotAskForEveryTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, traced := newNode(t, Config{Collector: new(url.URL)}), 0
		for range 3 * askedPerSecond {
			if n.Sample("request", sampled).Context() != "" {
				traced++
			}
		}
		if traced != askedPerSecond {
			t.Errorf("%d were traced at once", traced)
		}
	})
}

func TestFailedStepKeepsOnlyItsCode(t *testing.T) {
	collector := new(telemetrytest.Collector)
	n := tracing(t, 1, collector)
	n.Sample("request", "").End(protocol.Errorf(protocol.CodeRefused, "private words"))
	if err := n.provider.ForceFlush(t.Context()); err != nil {
		t.Fatal(err)
	}
	if spans := collector.Spans(); len(spans) != 1 || spans[0].Failure != "refused" || strings.Contains(collector.Raw(), "private") {
		t.Errorf("collected %q", collector.Raw())
	}
}

func TestSpansThatAreRefusedAreCounted(t *testing.T) {
	n := tracing(t, 1, http.NotFoundHandler())
	n.Sample("request", "").End(nil)
	if err := n.provider.ForceFlush(t.Context()); err != nil {
		t.Fatal(err)
	}
	if lost := scrape(t, n).Of("dunlin_spans_lost_total").Sum(); lost != 1 {
		t.Errorf("%v were lost", lost)
	}
}

func TestCollectorURL(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://127.0.0.1:4318": "/v1/traces", "http://127.0.0.1:4318/": "/v1/traces", "http://127.0.0.1/v1/traces": "/v1/traces",
		"https://127.0.0.1/otlp": "/otlp/v1/traces", "127.0.0.1:4318": "", "grpc://user:secret@127.0.0.1:4317": "",
	} {
		got, err := CollectorURL(endpoint)
		if (err != nil) != (want == "") || err == nil && got.Path != want || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("CollectorURL(%q) = %v, %v", endpoint, got, err)
		}
	}
}
