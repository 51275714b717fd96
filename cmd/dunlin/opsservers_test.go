//go:build cluster

package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// A search server that has no indices, and takes nothing.
func emptySearchServer(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write([]byte("{}"))
}

func TestReadyzNamesOptionalServersThatStop(t *testing.T) {
	s3, search := servicestest.S3(t), httptest.NewServer(http.HandlerFunc(emptySearchServer))
	defer search.Close()
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	defer kafka.Close()
	inFreshFolder(t)
	for name, value := range map[string]string{
		"S3_ENDPOINT": s3.URL(), "S3_BUCKET": s3.Bucket, "S3_ACCESS_KEY": s3.AccessKey, "S3_SECRET_KEY": s3.SecretKey,
		"ELASTICSEARCH": search.URL, "KAFKA": kafka.ListenAddrs()[0],
	} {
		t.Setenv("DUNLIN_"+name, value)
	}
	_, ops := serveWatched(t)
	optionalUp := func() float64 { return scrapeWatched(t, ops).Of("dunlin_dependency_up", "need=optional").Sum() }
	awaitWatched(t, "all three are up", func() bool { return optionalUp() == 3 })

	check(t, s3.Kill())
	search.Close()
	kafka.Close()
	awaitWatched(t, "all three are down", func() bool { return optionalUp() == 0 })
	status, body := getWatched(t, ops+"/readyz")
	for _, want := range []string{`"degraded"`, `"s3"`, `"search"`, `"kafka"`} {
		if status != http.StatusOK || !strings.Contains(body, want) || strings.Contains(body, s3.SecretKey) {
			t.Errorf("/readyz = %d %s, want 200 and %s", status, body, want)
		}
	}
	succeed(t, "", "send -u alice @bob hello")
	awaitWatched(t, "search falls behind", func() bool {
		return scrapeWatched(t, ops).Of("dunlin_consumer_lag_seconds", "consumer=search").Sum() > 1
	})
}

func TestCoreIsDegradedWithoutRedis(t *testing.T) {
	redis, logger := servicestest.Redis(t), slog.New(slog.DiscardHandler)
	at := &site{region: "east", storage: &storageFlags{Redis: redis.URL()}, logger: logger}
	defer func() { check(t, at.close()) }()
	node := telemetry.New(telemetry.Config{Logger: logger})
	defer node.Close()
	check(t, new(peopleFlags).configurePeople(t.Context(), at, &core.Config{Telemetry: node}))
	node.Serving(t.Context())
	await := func(status telemetry.Status) {
		awaitWatched(t, "the core is "+string(status), func() bool { return node.Readiness().Status == status })
	}
	await(telemetry.OK)
	check(t, redis.Kill())
	await(telemetry.Degraded)
	check(t, redis.Start(t.Context()))
	await(telemetry.OK)
}
