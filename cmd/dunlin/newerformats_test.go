package main

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/fixture"
	"github.com/dunlin-im/dunlin/protocol"
)

// These tests raise a version in the first set of fixtures to 9, which takes as many bytes as 1.
const (
	versionNow, versionLater = `"version":1`, `"version":9`
	fixtureStore             = fixture.Data + "/store"
)

// filesUnder returns the content of each file, and an empty string for each folder.
func filesUnder(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		files[path] = string(content)
		return err
	}))
	return files
}

func wantUntouched(t *testing.T, before, after map[string]string) {
	t.Helper()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for name := range either {
		was, existed := before[name]
		if is, exists := after[name]; is != was || exists != existed {
			t.Errorf("%q has changed", name)
		}
	}
}

func onlyMatch(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	if check(t, err); len(paths) != 1 {
		t.Fatalf("%s matches %q", pattern, paths)
	}
	return paths[0]
}

func raiseFileVersion(t *testing.T, pattern string) (before, after []byte) {
	path := onlyMatch(t, pattern)
	before, err := os.ReadFile(path)
	check(t, err)
	if after = regexp.MustCompile(`("version": ?)1`).ReplaceAll(before, []byte("${1}9")); bytes.Equal(before, after) {
		t.Fatalf("%s has no version", path)
	}
	check(t, os.WriteFile(path, after, 0o600))
	return before, after
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

// storeRows returns the rows whose keys match, after putting each through change, if that is not nil.
func storeRows(t *testing.T, keys string, change func(value []byte) []byte) map[string]string {
	db, err := pebble.Open(fixtureStore, &pebble.Options{Logger: quietPebble{pebble.DefaultLogger}})
	check(t, err)
	all, err := db.NewIter(nil)
	check(t, err)
	rows, wanted, changed := map[string]string{}, regexp.MustCompile(keys), false
	for all.First(); all.Valid(); all.Next() {
		if value := bytes.Clone(all.Value()); wanted.Match(all.Key()) {
			if change != nil {
				value = change(value)
				changed = changed || !bytes.Equal(value, all.Value())
				check(t, db.Set(all.Key(), value, pebble.NoSync))
			}
			rows[string(all.Key())] = string(value)
		}
	}
	check(t, all.Close())
	if check(t, db.Close()); change != nil && !changed {
		t.Fatalf("no row that matches %q was changed", keys)
	}
	return rows
}

// raiseProtoVersion relies on the last value of a field winning. A version is field 1.
func raiseProtoVersion(record []byte) []byte { return append(record, 1<<3, store.FormatVersion+1) }

func TestANewerFormatIsRefusedAndNoFileChanges(t *testing.T) {
	const serve, restore, newer = "serve --listen=127.0.0.1:0", "restore backup --data restored", "newer version"
	set := fixtureSets(t)[0]
	for _, tt := range []struct {
		format         string
		raise          func(*testing.T)
		command, cause string
	}{
		{"the data folder", func(t *testing.T) { raiseFileVersion(t, "data/server.json") }, serve, newer},
		{"the data folder, by a client", func(t *testing.T) { raiseFileVersion(t, "data/server.json") }, "token ann", newer},
		{"the store's keys", func(t *testing.T) { storeRows(t, "^V$", func([]byte) []byte { return []byte("9") }) }, serve, newer},
		{"the store's records", func(t *testing.T) { storeRows(t, "^R\x00deployment\x00", raiseProtoVersion) }, serve, newer},
		{"Pebble's files", func(t *testing.T) {
			check(t, os.Rename(onlyMatch(t, fixtureStore+"/marker.format-version.*"), fixtureStore+"/marker.format-version.000099.099"))
		}, serve, "unknown format major version"},
		{"a backup", func(t *testing.T) { raiseFileVersion(t, "backup/manifest.json") }, restore, newer},
		{"the ledger", func(t *testing.T) { raiseFileVersion(t, "ledger/*/*3.json") }, restore, newer},
		{"an export", func(t *testing.T) { raiseFileVersion(t, "export/manifest.json") }, "verify export", newer},
	} {
		t.Run(tt.format, func(t *testing.T) {
			inFixture(t, set)
			tt.raise(t)
			before := filesUnder(t, ".")
			wantFailure(t, tt.command, tt.cause)
			wantUntouched(t, before, filesUnder(t, "."))
		})
	}
}

func TestANewerJournalIsRefusedAndKept(t *testing.T) {
	inFixture(t, fixtureSets(t)[0])
	before := storeRows(t, "^J", raiseProtoVersion)
	wantFailure(t, "serve --listen=127.0.0.1:0", "newer version")
	wantUntouched(t, before, storeRows(t, "^J", nil))
}

func TestANewerRecordFailsItsRequestsAndIsKept(t *testing.T) {
	set := fixtureSets(t)[0]
	admin := func(route, body string) fixture.Question {
		return fixture.Question{User: "admin", Role: protocol.RoleAdmin, Route: route, Body: body}
	}
	// Groups that one server can hold at once: none is needed on the way to another's request.
	for _, requests := range []map[string]fixture.Question{
		{"workspace\x00": admin("PATCH /v1/admin/settings", `{"push_shows_text":true}`)},
		{"audit": admin("POST /v1/admin/users/bob/disable", "")},
		{
			"user/ann\x00": admin("PUT /v1/users/ann", `{"name":"Another"}`),
			"reports/open": admin("GET /v1/admin/reports", ""),
			"file\n":       admin("DELETE /v1/files/FILE", ""),
			"jobs\n":       admin("GET /v1/admin/imports", ""),
		},
	} {
		groups := strings.Join(slices.Sorted(maps.Keys(requests)), "|")
		t.Run(groups, func(t *testing.T) {
			inFixture(t, set)
			keys := "^Rdefault\x00(" + groups + ")"
			before := storeRows(t, keys, func(value []byte) []byte { return bytes.Replace(value, []byte(versionNow), []byte(versionLater), 1) })
			file := regexp.MustCompile(`[a-z0-9]+-local`).FindString(strings.Join(slices.Sorted(maps.Keys(before)), " "))
			url, stop := serve(t)
			for _, q := range requests {
				q.Route = strings.Replace(q.Route, "FILE", file, 1)
				answer, err := q.Ask(t.Context(), url)
				if check(t, err); answer.Status < http.StatusInternalServerError {
					t.Errorf("%s gave %d: %s", q.Route, answer.Status, answer.Content)
				}
			}
			if log := stop(); !strings.Contains(log, "newer version") {
				t.Errorf("the log does not name the cause: %s", log)
			}
			wantUntouched(t, before, storeRows(t, keys, nil))
		})
	}
}

func TestANewerColdFileIsNeitherReadNorReplaced(t *testing.T) {
	inFixture(t, fixtureSets(t)[0])
	const history = fixture.Data + "/objects/history"
	old, raised := raiseFileVersion(t, history+"/v1/*/year=2021/*.parquet")
	// The store has the checksum of the file from its index on.
	index := bytes.Index(old, []byte("{"+versionNow))
	checksum := func(file []byte) []byte { return binary.LittleEndian.AppendUint64(nil, xxhash.Sum64(file[index:])) }
	storeRows(t, "", func(value []byte) []byte { return bytes.ReplaceAll(value, checksum(old), checksum(raised)) })
	before := filesUnder(t, history)

	url, stop := serve(t)
	answer, err := fixture.Question{User: "U1", Route: "GET /v1/channels/C1/events"}.Ask(t.Context(), url)
	if check(t, err); answer.Status < http.StatusInternalServerError {
		t.Errorf("a read gave %d: %s", answer.Status, answer.Content)
	}
	wantFailure(t, "erase --user U1 --yes", "")
	if log := stop(); !strings.Contains(log+string(answer.Content), "newer version") {
		t.Errorf("neither %s nor the log names the cause: %s", answer.Content, log)
	}
	wantUntouched(t, before, filesUnder(t, history))
}
