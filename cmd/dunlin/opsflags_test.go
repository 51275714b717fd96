package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
)

// serveWatched starts a server, and returns the URLs of its two ports.
func serveWatched(t *testing.T) (public, ops string) {
	ports, err := process.FreePorts(1, process.Loopback)
	check(t, err)
	address := process.Address(process.Loopback, ports[0])
	t.Setenv("DUNLIN_OPS_LISTEN", address)
	public, _ = serve(t)
	return public, "http://" + address
}

func getWatched(t *testing.T, url string) (status int, body string) {
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(content)
}

func awaitWatched(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := process.Poll(ctx, func() (bool, error) { return holds(), nil }); err != nil {
		t.Fatal(fmt.Errorf("wait until %s: %w", what, err))
	}
}

func scrapeWatched(t *testing.T, ops string) telemetrytest.Samples {
	samples, err := telemetrytest.Scrape(t.Context(), ops)
	check(t, err)
	return samples
}

func TestTelemetryIsOnlyOnTheOpsPort(t *testing.T) {
	inFreshFolder(t)
	wantFailure(t, "serve --ops-listen 7422", "--ops-listen")
	wantFailure(t, "serve --otlp-endpoint 127.0.0.1:4318", "like http://")
	wantFailure(t, "serve --trace-ratio 5", "from 0 to 1")
	collector := new(telemetrytest.Collector)
	mock := httptest.NewServer(collector)
	t.Cleanup(mock.Close)
	t.Setenv("DUNLIN_OTLP_ENDPOINT", mock.URL)
	t.Setenv("DUNLIN_TRACE_RATIO", "1")
	public, ops := serveWatched(t)
	for _, path := range []string{"/metrics", "/debug/pprof/heap"} {
		private, _ := getWatched(t, ops+path)
		if exposed, _ := getWatched(t, public+path); private != http.StatusOK || exposed != http.StatusNotFound {
			t.Errorf("%s gives %d on the ops port, and %d on the public one", path, private, exposed)
		}
	}
	if status, body := getWatched(t, ops+"/readyz"); status != http.StatusOK {
		t.Errorf("/readyz = %d %s", status, body)
	}
	succeed(t, "", "send -u alice @bob hello")
	if sent := scrapeWatched(t, ops).Of("dunlin_messages_total").Sum(); sent != 1 {
		t.Errorf("%v messages were counted", sent)
	}
	awaitWatched(t, "the commit is traced", func() bool { return collector.Chain("commit") != nil })
}
