package doccheck

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/protocol"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

const docs = "../../docs/"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(docs + page)
	check(t, err)
	return string(text)
}

func wantText(t *testing.T, page string, wanted ...string) {
	t.Helper()
	text := read(t, page)
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("docs/%s lacks:\n%s", page, want)
		}
	}
}

func TestOpenAPIFile(t *testing.T) {
	document, err := rest.OpenAPI()
	check(t, err)
	document = append(document, '\n')
	if *update {
		check(t, os.WriteFile(docs+"openapi.json", document, 0o644))
	}
	if read(t, "openapi.json") != string(document) {
		t.Error("docs/openapi.json is stale; run make generate")
	}
}

func TestEveryRouteIsListed(t *testing.T) {
	var document struct {
		Paths map[string]map[string]protocol.RawJSON `json:"paths"`
	}
	check(t, protocol.Unmarshal([]byte(read(t, "openapi.json")), &document))
	if len(document.Paths) == 0 {
		t.Fatal("the OpenAPI file has no paths")
	}
	var all strings.Builder
	for _, page := range pages(t) {
		all.WriteString(read(t, page))
	}
	for path, methods := range document.Paths {
		for method := range methods {
			if route := "`" + strings.ToUpper(method) + " " + path + "`"; !strings.Contains(all.String(), route) {
				t.Errorf("no page of the docs names %s", route)
			}
		}
	}
}

func TestErrorTable(t *testing.T) {
	var table strings.Builder
	for _, info := range protocol.Codes() {
		retry, closeCode := "", ""
		if info.RetryAfter > 0 {
			retry = "yes"
		}
		if info.Close != 0 {
			closeCode = strconv.Itoa(int(info.Close))
		}
		fmt.Fprintf(&table, "| `%s` | %d | %s | %s | %s |\n", info.Code, info.Status, retry, closeCode, info.Meaning)
	}
	wantText(t, "protocol.md", table.String())
}

func TestLimitsTable(t *testing.T) {
	size := func(bytes int) string {
		if bytes >= 1<<20 {
			return fmt.Sprint(bytes>>20, " MiB")
		}
		return fmt.Sprint(bytes>>10, " KiB")
	}
	count := func(n int, unit string) string {
		if n >= 1000 {
			return fmt.Sprintf("%d,%03d %s", n/1000, n%1000, unit)
		}
		return fmt.Sprint(n, " ", unit)
	}
	for what, limit := range map[string]string{
		"a frame, or a WebSocket message":            size(protocol.MaxFrameBytes),
		"a `hello` or `refresh` frame":               size(protocol.MaxHelloBytes),
		"a REST body":                                size(protocol.MaxBodyBytes),
		"nesting of JSON":                            count(protocol.MaxJSONDepth, "levels"),
		"`text`":                                     count(protocol.MaxTextChars, "characters"),
		"`blocks`, together":                         size(protocol.MaxBlocksBytes),
		"`metadata`":                                 size(protocol.MaxMetadataBytes),
		"a channel's `name`":                         count(protocol.MaxNameChars, "characters"),
		"a channel's `id`":                           count(protocol.MaxChannelIDBytes, "bytes"),
		"a user id, workspace id or `device`":        count(protocol.MaxIDBytes, "bytes"),
		"an idempotency key":                         count(protocol.MaxKeyBytes, "bytes"),
		"a group":                                    count(protocol.MaxGroupMembers, "members"),
		"one request's `members` or `user_ids`":      count(protocol.MaxUsersPerRequest, "users"),
		"a sync's `cursors`":                         count(protocol.MaxSyncCursors, "channels"),
		"a list's `limit`":                           count(protocol.MaxPageItems, "items"),
		"a page of a list":                           size(protocol.MaxPageBytes),
		"a page of a sync":                           size(protocol.SyncPageBytes),
		"what waits for one connection":              size(protocol.MaxQueueBytes),
		"a user's rate, by default":                  count(protocol.DefaultRateLimit, "commands a second"),
		"a workspace's rate on one core, by default": count(protocol.DefaultWorkspaceRate, "commands a second"),
		"an address's connections that have not signed in, by default": count(protocol.DefaultAddressConnections, "connections"),
		"an address's requests that need no token, by default":         count(protocol.DefaultAddressRate, "requests a second"),
		"an address's invalid tokens":                                  count(protocol.FailedTokenRate, "tokens a second"),
		"a user's connections to one edge":                             count(protocol.MaxUserConnections, "connections"),
		"a connection's `refresh` frames":                              count(protocol.RefreshRate, "frames a second"),
		"time to say `hello`":                                          count(int(protocol.HelloTimeout.Seconds()), "s"),
		"silence, or reading nothing":                                  count(int(protocol.IdleTimeout.Seconds()), "s"),
	} {
		wantText(t, "protocol.md", "| "+what+" | "+limit+" |")
	}
}
