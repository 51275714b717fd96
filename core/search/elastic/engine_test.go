package elastic

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

var everything = &index.Request{Workspace: "acme", Query: index.All{}, Limit: 10}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config Config) *Engine {
	t.Helper()
	e, err := New(config)
	check(t, err)
	t.Cleanup(func() { check(t, e.Close()) })
	return e
}

func message(seq uint64, month time.Month) index.Document {
	ts := protocol.TSOf(time.Date(2027, month, 1, 0, 0, 0, 0, time.UTC)) + protocol.TS(seq)
	return index.Document{Key: index.Key{Workspace: "acme", Channel: "general", Seq: seq, TS: ts}, Version: seq, Terms: index.Join("secret")}
}

type answer struct {
	status int
	body   string
}

// scripted returns an engine whose server gives the answers in turn, and the seqs of the
// documents in each request so far.
func scripted(t *testing.T, answers ...answer) (*Engine, func() string) {
	requests := make(chan []uint64, len(answers))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(requests) == len(answers) {
			t.Errorf("%s %s is one request too many", r.Method, r.URL)
			return
		}
		var seqs []uint64
		lines := bufio.NewScanner(r.Body)
		lines.Buffer(nil, maxBulkBytes)
		for lines.Scan() {
			if d := (document{}); json.Unmarshal(lines.Bytes(), &d) == nil && d.Seq > 0 {
				seqs = append(seqs, d.Seq)
			}
		}
		next := answers[len(requests)]
		requests <- seqs
		w.WriteHeader(next.status)
		fmt.Fprint(w, next.body)
	}))
	t.Cleanup(server.Close)
	return open(t, Config{URLs: []string{server.URL + "/"}, Prefix: "east"}), func() string {
		var all [][]uint64
		for len(requests) > 0 {
			all = append(all, <-requests)
		}
		return fmt.Sprint(all)
	}
}

const (
	stored   = `{"status": 201}`
	outdated = `{"status": 409, "error": {"type": "version_conflict_engine_exception"}}`
	tooBusy  = `{"status": 429, "error": {"type": "es_rejected_execution_exception"}}`
	noAlias  = `{"status": 404, "error": {"type": "index_not_found_exception"}}`
)

func items(outcomes ...string) answer {
	return answer{http.StatusOK, `{"items": [{"index": ` + strings.Join(outcomes, `}, {"index": `) + `}]}`}
}

func TestEachItemOfAWriteIsChecked(t *testing.T) {
	docs := []index.Document{message(1, time.January), message(2, time.January), message(3, time.January)}
	for name, tt := range map[string]struct {
		answers           []answer
		wantSent, wantErr string
	}{
		"only what the server was too busy for is sent again": {
			answers:  []answer{{http.StatusTooManyRequests, "slow down"}, items(stored, tooBusy, outdated), items(stored)},
			wantSent: "[[1 2 3] [1 2 3] [2]]",
		},
		"a shard that is down fails the write": {
			answers:  []answer{items(stored, `{"status": 503, "error": {"type": "unavailable_shards_exception", "reason": "not active"}}`, stored)},
			wantSent: "[[1 2 3]]", wantErr: "503 unavailable_shards_exception: not active",
		},
		"an error does not quote the message": {
			answers:  []answer{items(stored, stored, `{"status": 400, "error": {"type": "document_parsing_exception", "reason": "near 'secret'"}}`)},
			wantSent: "[[1 2 3]]", wantErr: "400 document_parsing_exception",
		},
		"a short answer is no success": {answers: []answer{items(stored)}, wantSent: "[[1 2 3]]", wantErr: "for 1 of 3"},
		"a deleted generation gets no new index": {
			answers:  []answer{items(noAlias, noAlias, noAlias), {http.StatusOK, `{"east-2": {"aliases": {"east": {}}}}`}},
			wantSent: "[[1 2 3] []]", wantErr: index.ErrNoGeneration.Error(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, sent := scripted(t, tt.answers...)
			err := e.Write(t.Context(), 1, docs)
			if got := fmt.Sprint(err); (err != nil) != (tt.wantErr != "") || !strings.Contains(got, tt.wantErr) || strings.Contains(got, "secret") {
				t.Errorf("got %v, want %q", err, tt.wantErr)
			}
			if got := sent(); got != tt.wantSent {
				t.Errorf("sent %s, want %s", got, tt.wantSent)
			}
		})
	}
}

func TestALargeWriteIsSplit(t *testing.T) {
	docs := []index.Document{message(1, time.January), message(2, time.January), message(3, time.January)}
	for i := range docs {
		docs[i].Terms = index.Terms(strings.Repeat(" word", maxBulkBytes/9))
	}
	e, sent := scripted(t, items(stored, tooBusy), items(stored, stored))
	check(t, e.Write(t.Context(), 1, docs))
	if got := sent(); got != "[[1 2] [2 3]]" {
		t.Errorf("sent %s", got)
	}
}

func TestPartOfAnAnswerIsAnError(t *testing.T) {
	for want, body := range map[string]string{"ran out of time": `{"timed_out": true}`, "1 of 4 shards": `{"_shards": {"total": 4, "failed": 1}}`} {
		e, _ := scripted(t, answer{http.StatusOK, body})
		if _, err := e.Search(t.Context(), everything); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAServerThatIsDownIsPassedOverOrNamed(t *testing.T) {
	up := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"east-7": {"aliases": {}}, "east-3": {"aliases": {"east": {}}}, "east-1-2027.01": {}, "east-notes": {}}`)
	}))
	defer up.Close()
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	found, err := open(t, Config{URLs: []string{down.URL, up.URL}, Prefix: "east"}).Generations(t.Context())
	if err != nil || found.Live != 3 || !slices.Equal(found.All, []index.Generation{3, 7}) {
		t.Errorf("got %+v, %v", found, err)
	}
	_, err = open(t, Config{URLs: []string{down.URL}, Prefix: "east"}).Search(t.Context(), everything)
	if err == nil || errors.Is(err, index.ErrNoGeneration) || !strings.Contains(err.Error(), "reach the search server") {
		t.Errorf("got %v", err)
	}
}

// The reduced Elasticsearch that the other tests run cannot issue one.
func TestAnAPIKeyIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); !strings.EqualFold(scheme, "ApiKey") || key != "aWQ6a2V5" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	_, err := open(t, Config{URLs: []string{server.URL}, Prefix: "east", APIKey: "aWQ6a2V5"}).Generations(t.Context())
	check(t, err)
}

func TestABadConfigIsExplained(t *testing.T) {
	urls := []string{"http://127.0.0.1:9200"}
	for want, config := range map[string]Config{
		"needs a URL":   {Prefix: "east"},
		"URL number 1":  {Prefix: "east", URLs: []string{"core:secret@127.0.0.1:9200"}},
		`prefix "us-1"`: {Prefix: "us-1", URLs: urls},
		"not both":      {Prefix: "east", URLs: urls, User: "core", Password: "secret", APIKey: "secret"},
		"go together":   {Prefix: "east", URLs: urls, Password: "secret"},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
