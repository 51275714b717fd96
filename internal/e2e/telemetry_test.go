package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
	"github.com/dunlin-im/dunlin/protocol"
)

func init() {
	features = append(features, feature{"MetricsAndTraces", (*server).switchTelemetryOn, func(t *testing.T, s *server) {
		testTracesFollowARequest(t, s)
		testMetricsCountWhatHappened(t, s)
	}})
}

// edgeNode names the edge, or the one node of an embedded server.
const edgeNode = "edge"

// watchers are the telemetry of a server's nodes. It is off unless a test switches it on.
type watchers struct {
	collector    *telemetrytest.Collector
	collectorURL string
	// watched has the latest run of each node, by name.
	watched map[string]*telemetry.Node
}

func (s *server) switchTelemetryOn() func(string, *core.Config) {
	s.watched, s.collector = make(map[string]*telemetry.Node), new(telemetrytest.Collector)
	s.collectorURL = s.serveMock(s.collector)
	return func(_ string, config *core.Config) { config.Webhooks.Rule = mocksOnly }
}

func (s *server) watcher(role protocol.NodeRole, name, region string) *telemetry.Node {
	if s.watched == nil {
		return nil
	}
	collector := must(telemetry.CollectorURL(s.collectorURL))(s.t)
	n := telemetry.New(telemetry.Config{Role: role, Name: name, Region: region, Logger: s.logger, Collector: collector, TraceRatio: 1})
	s.t.Cleanup(n.Close)
	n.Serving(s.t.Context())
	s.watched[name] = n
	return n
}

func newWatched(t *testing.T, deploy func(*server) deployment) *server {
	return newServer(t, func(s *server) deployment {
		s.switchTelemetryOn()
		return deploy(s)
	})
}

// scrapeAll returns every node's metrics together.
func (s *server) scrapeAll() (all telemetrytest.Samples) {
	for _, n := range s.watched {
		answer := httptest.NewRecorder()
		n.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		all = append(all, must(telemetrytest.Parse(answer.Body))(s.t)...)
	}
	return all
}

func (s *server) awaitMetric(least float64, metric string, labels ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(metric, labels, " reaches ", least), func() bool { return s.scrapeAll().Of("dunlin_"+metric, labels...).Sum() >= least })
}

func (s *server) awaitChain(names ...string) (chain []telemetrytest.Span) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("a trace has %q", names), func() bool {
		chain = s.collector.Chain(names...)
		return chain != nil
	})
	return chain
}

// In a cluster the channel is abroad, so a command passes from the edge through two cores.
func testTracesFollowARequest(t *testing.T, s *server) {
	const traceID, parentID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	s.create(protocol.KindPrivate, "private-channel", "private-user", "bob")
	s.member("bob").dial()
	alice := s.member("private-user")
	sender := alice.dial()
	sender.writef(`{"type":"send","channel_id":"private-channel","text":"private words"}`)
	sender.ack()

	request := must(http.NewRequestWithContext(bounded(t), http.MethodPost, s.url+"/v1/messages", strings.NewReader(`{"channel_id":"private-channel","text":"private words"}`)))(t)
	request.Header = http.Header{"Authorization": {"Bearer " + alice.token}, "Traceparent": {"00-" + traceID + "-" + parentID + "-01"}, "Tracestate": {"app=private"}}
	check(t, must(alice.http.Do(request))(t).Body.Close()) //nolint:bodyclose // it is closed here

	bySocket := s.awaitChain("receive", "send", "commit", "deliver")
	byREST := s.awaitChain("request", "POST /v1/messages", "commit", "deliver")
	if byREST[0].Trace != traceID || byREST[0].Parent != parentID || bySocket[0].Parent != "" {
		t.Errorf("the traces begin with %+v and %+v", bySocket[0], byREST[0])
	}
	for _, chain := range [][]telemetrytest.Span{bySocket, byREST} {
		crossed := chain[1].Node != edgeNode && chain[2].Node == "c" && chain[1].Node != "c"
		if chain[0].Node != edgeNode || chain[3].Node != edgeNode || crossed != (len(s.regions) > 1) {
			t.Errorf("the steps ran on the wrong nodes: %+v", chain)
		}
	}
	if raw := s.collector.Raw(); strings.Contains(raw, "private") || strings.Contains(raw, alice.token) {
		t.Errorf("the traces hold what is private: %q", raw)
	}
}

// It follows the test above, which sent two messages to two sessions.
func testMetricsCountWhatHappened(t *testing.T, s *server) {
	eve := s.member("private-stranger")
	device := eve.dial()
	device.writef(`{"type":"send","channel_id":"private-channel","text":"x"}`)
	device.expectError(protocol.CodeNotAMember)
	device.writef(`{"type":"private-type"}`)
	device.expectError(protocol.CodeUnknownFrame)
	eve.want(http.StatusNotFound, "GET /v1/channels/private-channel", "")
	eve.want(http.StatusNotFound, "GET /private-path", "")
	s.awaitMetric(6, "deliveries_total")

	all := s.scrapeAll()
	for series, want := range map[string]float64{
		"sessions": 3, "connections_total": 3, "messages_total": 2, "commands_total type=send": 2, "commands_total type=other": 1,
		"errors_total source=socket code=not_a_member": 1, "errors_total source=rest code=not_a_member": 1, "errors_total source=edge code=not_found": 1,
	} {
		fields := strings.Fields(series)
		if got := all.Of("dunlin_"+fields[0], fields[1:]...).Sum(); got != want {
			t.Errorf("%s = %v, want %v", series, got, want)
		}
	}
	s.awaitMetric(1, "request_duration_seconds_count", "route=GET /v1/channels/{id}")
	s.awaitMetric(3, "commit_duration_seconds_count")
	check(t, device.conn.CloseNow())
	s.awaitMetric(1, "disconnects_total", "reason=client")
	must(s.admin().StartTieringRun(bounded(t)))(t)
	s.awaitMetric(1, "tiering_passes_total", "outcome=ok")
	s.awaitMetric(1, "jobs_total", "kind=tiering run", "outcome=ok")

	failing := s.serveMock(http.NotFoundHandler())
	must(s.admin().CreateWebhook(bounded(t), protocol.WebhookSettings{URL: failing}))(t)
	s.member("bob").say("private-channel", "for the webhook")
	s.awaitMetric(1, "webhook_attempts_total", "outcome=failed")
	s.awaitMetric(0.001, "consumer_lag_seconds", "consumer=webhooks")
	if text := fmt.Sprint(s.scrapeAll()); strings.Contains(text, "private") {
		t.Errorf("the metrics hold what a client chose: %s", text)
	}
}

// awaitReadiness waits until a node has a status, and the named dependencies are down.
func (s *server) awaitReadiness(node string, status telemetry.Status, down ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(node, " is ", status, " without ", down), func() bool {
		now := s.watched[node].Readiness()
		return now.Status == status && !slices.ContainsFunc(down, func(name string) bool {
			return !slices.ContainsFunc(now.Dependencies, func(d telemetry.Dependency) bool { return d.Name == name && !d.Up })
		})
	})
}

func TestFullDiskIsNamedOnlyOnTheOpsPort(t *testing.T) {
	s := newWatched(t, embed).deployment.(*embedded)
	s.create(protocol.KindPrivate, "c", "alice")
	s.awaitReadiness(edgeNode, telemetry.OK)
	s.failDisk(syscall.ENOSPC, errorfs.OpFileWrite)
	s.member("alice").want(http.StatusInsufficientStorage, "POST /v1/messages", sendDoomed)
	s.awaitReadiness(edgeNode, telemetry.Failing, "store")
	s.awaitMetric(1, "errors_total", "code=storage_full")
	if public := s.member("alice").want(http.StatusServiceUnavailable, "GET /readyz", "").body; strings.Contains(public, "dependencies") || strings.Contains(public, syscall.ENOSPC.Error()) {
		t.Errorf("the public port says %s", public)
	}
	s.fault.Store(nil)
	s.awaitReadiness(edgeNode, telemetry.OK)
}

func TestNodesAreNotReadyWithoutTheirStoreOrLinks(t *testing.T) {
	cut := new(atomic.Bool)
	c := newWatched(t, func(s *server) deployment {
		c := clusterInMemory(s).(*clustered)
		whole := c.storeOf
		c.storeOf = func(region string) store.Store { return severable{whole(region), cut} }
		return c
	}).deployment.(*clustered)
	for name := range c.watched {
		c.awaitReadiness(name, telemetry.OK)
	}
	cut.Store(true)
	c.awaitReadiness("c", telemetry.Failing, "store")
	cut.Store(false)
	c.awaitReadiness("c", telemetry.OK)

	c.stopCore(c.cores[2], (*gossip.Cluster).Close)
	c.awaitReadiness("tiering-"+abroad, telemetry.Failing, "links")
	c.awaitReadiness(edgeNode, telemetry.OK)
	for _, node := range c.cores {
		c.stopCore(node, (*gossip.Cluster).Close)
	}
	c.awaitReadiness(edgeNode, telemetry.Failing, "links")
	c.startCore(c.cores[0])
	eventually(t, "the edge is ready again", func() bool { return c.watched[edgeNode].Readiness().Ready() })
}

func TestPushesAreCounted(t *testing.T) {
	apns := pushtest.NewAPNs(t)
	s := newWatched(t, func(s *server) deployment {
		s.configure = func(_ string, config *core.Config) { config.Push.APNs = &apns.Config }
		return embed(s)
	})
	s.create(protocol.KindDM, "dm", "alice", "bob")
	s.member("bob").register("phone", apns.NewDevice())
	s.stepClock(protocol.OnlineFor + time.Second)
	s.member("alice").say("dm", "hello")
	s.awaitMetric(1, "push_attempts_total", "provider=apns", "outcome=sent")
}
