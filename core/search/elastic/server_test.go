//go:build cluster

package elastic

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestElasticsearch(t *testing.T) { testServer(t, services.Elasticsearch) }
func TestOpenSearch(t *testing.T)    { testServer(t, services.OpenSearch) }

func testServer(t *testing.T, product services.SearchProduct) {
	server := servicestest.Search(t, services.SearchOptions{Product: product})
	subject := func(t *testing.T) searchtest.Subject {
		return subjectOf(t, Config{URLs: []string{server.URL()}, Shards: 2})
	}
	t.Run("a crash never looks like a lost index", func(t *testing.T) { testCrash(t, server, subject(t)) })
	t.Run("the contract", func(t *testing.T) { searchtest.Run(t, subject) })
	t.Run("months that begin during a promotion are searched", func(t *testing.T) { testRolloverRace(t, subject(t)) })
	t.Run("what was dropped can be written again", func(t *testing.T) { testLargeDrop(t, subject(t)) })
}

// The scan takes longer than either server, so both run at once.
func TestRealLogGivesTheHitsOfAScan(t *testing.T) {
	log := searchtest.LogFromEnvironment(t)
	for _, product := range []services.SearchProduct{services.Elasticsearch, services.OpenSearch} {
		t.Run(string(product), func(t *testing.T) {
			t.Parallel()
			server := servicestest.Search(t, services.SearchOptions{Product: product})
			check(t, searchtest.EqualsScan(t.Context(), subjectOf(t, Config{URLs: []string{server.URL()}}), log, 500))
		})
	}
}

// subjectOf returns an engine with a prefix of its own.
func subjectOf(t *testing.T, config Config) searchtest.Subject {
	config.Prefix = strings.ToLower(rand.Text())
	e := open(t, config)
	return searchtest.Subject{Engine: e, Settle: func() {
		check(t, e.call(t.Context(), esapi.IndicesRefreshRequest{Index: []string{e.prefix + "-*"}}, &struct{}{}))
	}}
}

func begin(t *testing.T, s searchtest.Subject) {
	t.Helper()
	check(t, errors.Join(s.Create(t.Context(), 1), s.Promote(t.Context(), 1)))
}

func wantTotal(t *testing.T, s searchtest.Subject, want int) {
	t.Helper()
	s.Settle()
	if result, err := s.Search(t.Context(), everything); err != nil || result.Total != want {
		t.Errorf("found %+v, %v; want %d", result, err, want)
	}
}

// A core that saw no generation would rebuild the index, and one that saw no hits would say so.
func testCrash(t *testing.T, server *services.Search, s searchtest.Subject) {
	begin(t, s)
	check(t, s.Write(t.Context(), 1, []index.Document{message(1, time.January), message(2, time.February)}))
	check(t, server.Kill())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var starting sync.WaitGroup
	defer starting.Wait()
	starting.Go(func() {
		if err := server.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	check(t, process.Poll(ctx, func() (bool, error) {
		if found, err := s.Generations(ctx); err == nil && found.Live != 1 {
			return false, fmt.Errorf("the generations are %+v", found)
		}
		result, err := s.Search(ctx, everything)
		if errors.Is(err, index.ErrNoGeneration) || err == nil && result.Total != 2 {
			return false, fmt.Errorf("found %+v, %w", result, err)
		}
		return err == nil, nil
	}))
}

func testRolloverRace(t *testing.T, s searchtest.Subject) {
	begin(t, s)
	check(t, s.Create(t.Context(), 2))
	const months = 4
	var racers sync.WaitGroup
	for month := range months {
		for _, g := range []index.Generation{1, 2} {
			racers.Go(func() {
				err := s.Write(t.Context(), g, []index.Document{message(uint64(month+1), time.Month(month+1))})
				if err != nil && (g == 2 || !errors.Is(err, index.ErrNoGeneration)) {
					t.Error(err)
				}
			})
		}
	}
	check(t, s.Promote(t.Context(), 2))
	racers.Wait()
	wantTotal(t, s, months)
	all, err := s.Engine.(*Engine).list(t.Context())
	if err != nil || slices.ContainsFunc(all, func(entry listed) bool { return entry.generation != 2 }) {
		t.Errorf("the indices are %+v, %v", all, err)
	}
}

func testLargeDrop(t *testing.T, s searchtest.Subject) {
	begin(t, s)
	var docs []index.Document
	for seq := range uint64(removalPage + 10) {
		docs = append(docs, message(seq+1, time.January))
	}
	check(t, s.Write(t.Context(), 1, docs))
	spans := slices.Repeat([]index.Span{{Workspace: "acme", Channel: "other", Through: 1}}, 2*maxSpans)
	check(t, s.Drop(t.Context(), 1, append(spans, index.Span{Workspace: "acme", Channel: "general", Through: removalPage + 9})))
	check(t, s.Write(t.Context(), 1, docs[removalPage:removalPage+2]))
	wantTotal(t, s, 3)
}

// The role is the one that docs/search-cluster.md gives.
func TestTLSAndPassword(t *testing.T) {
	identity, err := os.ReadFile(storetest.LoopbackIdentity(t))
	check(t, err)
	privateKey, certificate := pem.Decode(identity)
	server := servicestest.Search(t, services.SearchOptions{
		Settings: services.Settings{
			"xpack.security.enabled": true, "xpack.security.http.ssl.enabled": true,
			"xpack.security.http.ssl.key": "key.pem", "xpack.security.http.ssl.certificate": "certificate.pem",
		},
		Files: map[string][]byte{
			"key.pem":         pem.EncodeToMemory(privateKey),
			"certificate.pem": certificate,
			"users":           []byte("core:" + hashOfPassword + "\n"),
			"users_roles":     []byte("dunlin:core\n"),
			"roles.yml":       []byte(`dunlin: {indices: [{names: [east, "east-*"], privileges: [manage, read, write]}]}`),
		},
	})
	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AppendCertsFromPEM(identity)
	connect := func(config Config) *Engine {
		config.URLs, config.Prefix = []string{"https://" + server.Address}, "east"
		return open(t, config)
	}
	e := connect(Config{TLS: trusted, User: "core", Password: password})
	for _, g := range []index.Generation{1, 2} {
		ctx := t.Context()
		check(t, errors.Join(
			e.Create(ctx, g), e.Promote(ctx, g), e.Write(ctx, g, []index.Document{message(1, time.January), message(2, time.January)}),
			e.Drop(ctx, g, []index.Span{{Workspace: "acme", Channel: "general", Through: 1}}),
		))
		wantTotal(t, searchtest.Subject{Engine: e, Settle: func() { check(t, e.refresh(ctx, g)) }}, 1)
	}
	for want, config := range map[string]Config{
		"401":         {TLS: trusted, User: "core", Password: "wrong"},
		"certificate": {User: "core", Password: password},
	} {
		if _, err := connect(config).Generations(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const (
	password       = "a test's password"
	hashOfPassword = "$2a$04$7vFQhAHCTFRUHXZLkNcrYOQHTlpiRt9pyvtfM.OeZ3J7lKBfZlM96" // by bcrypt
)
