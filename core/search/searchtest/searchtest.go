// Package searchtest is the contract that every search engine passes.
//
// [Run] needs nothing but the engine. [EqualsScan] compares an engine with a plain scan
// on any text: [Generated] makes some, and [ReadLog] reads a real chat log. A test on a
// real log has the build tag cluster and calls [LogFromEnvironment], which fails
// unless CHAT_LOG is that file's absolute path.
package searchtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// Subject is an engine under test.
type Subject struct {
	index.Engine
	// Settle, if set, returns once searches see every earlier change.
	Settle func()
}

func (s Subject) settle() {
	if s.Settle != nil {
		s.Settle()
	}
}

// Run checks the contract. open returns an engine with no generations.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*fixture){
		"each query matches what it says":       testQueries,
		"hits are in order and pages stay put":  testOrderAndPaging,
		"an earlier version never wins":         testVersions,
		"spans and expired documents go":        testDropAndExpire,
		"a rebuild is unseen until promoted":    testGenerations,
		"large queries and totals are complete": testLarge,
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, Subject: open(t)}
			f.wantNoGeneration(f.Write(t.Context(), first, []index.Document{doc("general", 1, "early")}))
			f.must(f.Create(t.Context(), first))
			f.must(f.Promote(t.Context(), first))
			test(f)
		})
	}
	t.Run("generated queries give the hits of a plain scan", func(t *testing.T) {
		if err := EqualsScan(t.Context(), open(t), Generated(1, 1500), 150); err != nil {
			t.Fatal(err)
		}
	})
}

const (
	workspace = "Acme Inc."
	// Generations are as large as times in microseconds.
	first, second index.Generation = 1_798_873_457_000_100, 1_798_873_457_000_200
)

type fixture struct {
	*testing.T
	Subject
}

// tsOf puts the first few messages of a channel in different months.
func tsOf(seq uint64) protocol.TS {
	return protocol.TSOf(time.Date(2026, time.Month(min(seq, 3)), 1, 0, 0, 0, 0, time.UTC)) + protocol.TS(seq)
}

func doc(channel string, seq uint64, terms string, tags ...string) index.Document {
	key := index.Key{Workspace: workspace, Channel: channel, Seq: seq, TS: tsOf(seq)}
	return index.Document{Key: key, Version: seq, Terms: index.Join(strings.Fields(terms)...), Tags: index.Join(tags...)}
}

func edited(d index.Document, version uint64, terms string) index.Document {
	d.Version, d.Terms = version, index.Join(strings.Fields(terms)...)
	return d
}

func deleted(d index.Document, version uint64) index.Document {
	return index.Document{Key: d.Key, Version: version, Deleted: true}
}

func phrase(terms string) index.Query { return index.Phrase(index.Join(strings.Fields(terms)...)) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantNoGeneration(err error) {
	f.Helper()
	if !errors.Is(err, index.ErrNoGeneration) {
		f.Errorf("got %v, want ErrNoGeneration", err)
	}
}

func (f *fixture) write(docs ...index.Document) {
	f.Helper()
	f.must(f.Write(f.Context(), first, docs))
}

func (f *fixture) search(r index.Request) *index.Result {
	f.Helper()
	f.settle()
	r.Workspace = workspace
	result, err := f.Search(f.Context(), &r)
	f.must(err)
	return result
}

// names spells hits as "a1 b2": each one's channel and seq.
func names(hits []index.Hit) string {
	var list []string
	for _, hit := range hits {
		list = append(list, fmt.Sprint(hit.Channel, hit.Seq))
	}
	return strings.Join(list, " ")
}

// want checks a query's hits, newest first.
func (f *fixture) want(q index.Query, want string) {
	f.Helper()
	result := f.search(index.Request{Query: q, Limit: 100})
	if got := names(result.Hits); got != want || result.Total != len(result.Hits) {
		f.Errorf("%#v found %q with a total of %d, want %q", q, got, result.Total, want)
	}
}

func (f *fixture) wantGenerations(live index.Generation, all ...index.Generation) {
	f.Helper()
	got, err := f.Generations(f.Context())
	if err != nil || got.Live != live || !slices.Equal(got.All, all) {
		f.Errorf("Generations = %v, %v; want %v with %v live", got, err, all, live)
	}
}
