//go:build cluster

package monitoring

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/services"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	program, err := services.Promtool(t.Context(), services.Options{Progress: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	if printed, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", args, err, printed)
	}
}

func TestEachAlertFiresWhenItShould(t *testing.T) {
	promtool(t, "check", "rules", "alerts.yml")
	promtool(t, "test", "rules", "alerts_test.yml")
	tests, err := os.ReadFile("alerts_test.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(alerts, -1) {
		if !strings.Contains(string(tests), "alertname: "+string(alert[1])+"\n") {
			t.Errorf("%s has no test", alert[1])
		}
	}
}

func TestEveryQueryIsValid(t *testing.T) {
	queries, err := Queries()
	if err != nil {
		t.Fatal(err)
	}
	rules := []byte("groups:\n- name: queries\n  rules:\n")
	for i, query := range queries {
		rules = fmt.Appendf(rules, "  - {record: query_%d, expr: %q}\n", i, strings.ReplaceAll(query.Expr, "$__rate_interval", "1m"))
	}
	path := filepath.Join(t.TempDir(), "queries.yml")
	if err := os.WriteFile(path, rules, 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}
