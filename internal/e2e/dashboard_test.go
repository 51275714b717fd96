package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	prom "github.com/prometheus/common/model"

	"github.com/dunlin-im/dunlin/deploy/monitoring"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
	"github.com/dunlin-im/dunlin/protocol"
)

// These find the parts of PromQL that name something. Whether it is valid is promtool's to say.
var (
	promSelector = regexp.MustCompile(`\b((?:dunlin|process|go)_\w+)(?:\{([^}]*)\})?`)
	promMatcher  = regexp.MustCompile(`(\w+)(?:=~|!=|=)"([^"]*)"`)
	promSuffix   = regexp.MustCompile(`_(bucket|sum|count)$`)
	promLabels   = regexp.MustCompile(`(?:by|on|group_left) \(([^)]*)\)|\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// unserved returns the metrics, labels and labels' values that a query names and no node has.
func unserved(query monitoring.Query, served telemetrytest.Samples) (missing []string) {
	has := func(samples telemetrytest.Samples, label, value string) bool {
		// Prometheus adds instance.
		return label == "instance" || slices.ContainsFunc(samples, func(sample *prom.Sample) bool {
			got, labelled := sample.Metric[prom.LabelName(label)]
			return labelled && (value == "" || string(got) == value)
		})
	}
	var read telemetrytest.Samples
	for _, selector := range promSelector.FindAllStringSubmatch(query.Expr, -1) {
		series := served.Of(selector[1])
		if read = append(read, series...); len(series) == 0 {
			missing = append(missing, selector[1])
		}
		for _, matcher := range promMatcher.FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				if !has(series, matcher[1], value) {
					missing = append(missing, matcher[1]+"="+value)
				}
			}
		}
	}
	if len(read) == 0 {
		missing = append(missing, "any metric")
	}
	for _, list := range promLabels.FindAllStringSubmatch(query.Expr+query.Legend, -1) {
		for label := range strings.SplitSeq(list[1]+list[2], ", ") {
			if !has(read, label, "") {
				missing = append(missing, label)
			}
		}
	}
	return missing
}

func TestDashboardAlertsAndDocsMatchTheMetrics(t *testing.T) {
	c := newWatched(t, clusterInMemory)
	alone := newLoneServer(t, func(s *server) deployment {
		s.switchTelemetryOn()
		return embed(s)
	})
	c.create(protocol.KindPrivate, "c", "alice")
	for _, kind := range []string{"erasure", "export", "tiering run"} {
		eventually(t, "the worker for "+kind+" has started", func() bool { return len(c.scrapeAll().Of("dunlin_jobs_total", "kind="+kind)) > 0 })
	}
	alone.deployment.(*embedded).disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 100 << 30, AvailBytes: 50 << 30})
	served := slices.Concat(c.scrapeAll(), alone.scrapeAll())

	for _, query := range must(monitoring.Queries())(t) {
		if runtime.GOOS != "linux" && strings.Contains(query.Expr, "process_") {
			t.Logf("not checked, as only Linux has all of a process's metrics: %s", query.Expr)
		} else if missing := unserved(query, served); len(missing) > 0 {
			t.Errorf("no node serves %q, for %s", missing, query.Expr)
		}
	}
	wrong := monitoring.Query{Expr: `sum by (user) (dunlin_nothing + dunlin_errors_total{code="internal|oops"})`, Legend: "{{colour}}"}
	if got := fmt.Sprint(unserved(wrong, served)); got != "[dunlin_nothing code=oops user colour]" {
		t.Errorf("a wrong query lacks only %s", got)
	}

	page := string(must(os.ReadFile("../../docs/monitoring.md"))(t))
	for _, sample := range served {
		name, ours := strings.CutPrefix(string(sample.Metric[prom.MetricNameLabel]), "dunlin_")
		if name = promSuffix.ReplaceAllString(name, ""); ours && !strings.Contains(page, "`"+name+"`") && !strings.Contains(page, "`"+name+"{") {
			t.Fatalf("docs/monitoring.md does not name %s", name)
		}
	}
}
