package e2e

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// FuzzQueries gives one text to each parameter of each GET in turn, and so reaches the parsers
// of all their cursors, dates and numbers. None may blame the server.
func FuzzQueries(f *testing.F) {
	need := func(err error) {
		if err != nil {
			f.Fatal(err)
		}
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	storage, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: logger})
	need(err)
	objects, err := objectstore.OpenFolder(f.TempDir())
	need(err)
	ctx := f.Context() // which may not be asked for inside the target
	running, err := core.Open(ctx, core.Config{Store: storage, Shards: 1, Logger: logger, Files: core.FilesConfig{Objects: objects}})
	need(err)
	f.Cleanup(func() {
		need(running.Close(context.WithoutCancel(ctx)))
		need(storage.Close())
	})
	call := func(role protocol.Role, method, target, body string) *httptest.ResponseRecorder {
		w, who := httptest.NewRecorder(), protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "ann", Role: role}
		running.ServeREST(w, httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body)), protocol.Bearer{Identity: who})
		return w
	}
	call(protocol.RoleAdmin, http.MethodPost, "/v1/channels", `{"kind":"public","id":"c","members":["ann"]}`)
	var sent protocol.Sent
	need(protocol.Unmarshal(call(protocol.RoleAdmin, http.MethodPost, "/v1/messages", `{"channel_id":"c","text":"hi"}`).Body.Bytes(), &sent))
	targets, err := queryTargets(accessScene{"channels": "c", "threads": sent.TS.String(), "messages": sent.TS.String()})
	if need(err); len(targets) < 50 {
		f.Fatalf("only %d parameters were found", len(targets))
	}

	for _, seed := range []string{"18446744073709551615", "-1", "_w", "MTg0NDY3NDQwNzM3MDk1NTE2MTU6", "999999999999.999999", "0001-01-01", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, target := range targets {
			got := call(protocol.RoleAdmin, http.MethodGet, target+url.QueryEscape(text), "")
			if got.Code == forbidden {
				got = call(protocol.RoleCompliance, http.MethodGet, target+url.QueryEscape(text), "")
			}
			if body := got.Body.Bytes(); got.Code >= http.StatusInternalServerError || bytes.HasPrefix(body, []byte("{")) && !protocol.RawJSON(body).IsValid() {
				t.Errorf("%s%q gave %d %.300s", target, text, got.Code, body)
			}
		}
	})
}

// queryTargets returns a "path?name=" for each query parameter of a GET.
func queryTargets(scene accessScene) (targets []string, _ error) {
	var document struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				Name string `json:"name"`
				In   string `json:"in"`
			} `json:"parameters"`
		} `json:"paths"`
	}
	described, err := rest.OpenAPI()
	if err == nil {
		err = protocol.Unmarshal(described, &document)
	}
	for path, methods := range document.Paths {
		for _, p := range methods["get"].Parameters {
			// The audit log's export is not one JSON value, and grows with each call.
			if p.In == "query" && path != adminPrefix+"audit/export" {
				targets = append(targets, scene.path(path, access{query: "?" + p.Name + "="}))
			}
		}
	}
	slices.Sort(targets)
	return targets, err
}
