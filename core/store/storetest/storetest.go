// Package storetest is the contract that every backend of [store.Store] passes.
package storetest

import (
	"crypto/rand"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/store"
)

// Run checks a backend. open returns a store that may hold other tests' workspaces,
// and a shard that nothing else uses.
func Run(t *testing.T, open func(*testing.T) (s store.Store, shard int)) {
	for name, test := range map[string]func(*testing.T, *fixture){
		"the journal returns what was appended":                   testJournalOrder,
		"a journal position is won once":                          testJournalFence,
		"a trimmed position is never won again":                   testJournalTrim,
		"of rivals for a position, exactly one wins":              testJournalRivals,
		"a long journal is read and trimmed":                      testLongJournal,
		"a large channel reads back whole":                        testLargeChannel,
		"seats follow every projection":                           testSeatsFollow,
		"a head is never seen before its rows":                    testHeadComesLast,
		"of rival swaps, exactly one wins":                        testRegistryRivals,
		"a channel's summary is projected":                        testChannel,
		"members are indexed both ways":                           testMembers,
		"a repeated or stale projection does nothing":             testStaleProjection,
		"any range of events reads back":                          testRanges,
		"a ts finds its bucket":                                   testBucketAt,
		"destroyed events go, and no others":                      testDestruction,
		"an erased event takes the place of the one with its seq": testErasure,
		"a move takes its waypoints and no others":                testWaypointsGoWithAMove,
		"rows are read, scanned and removed":                      testRows,
		"keys are found by channel, user and day":                 testKeys,
		"workspaces share nothing":                                testWorkspaces,
		"the registry lists a group":                              testRegistryLists,
		"the registry swaps atomically":                           testRegistry,
	} {
		t.Run(name, func(t *testing.T) {
			s, shard := open(t)
			test(t, &fixture{Store: s, t: t, shard: shard, id: store.ChannelID{Workspace: rand.Text(), ID: "general"}})
		})
	}
}

// fixture is a store, with a shard and a channel for one test.
type fixture struct {
	store.Store
	t        *testing.T
	shard    int
	id       store.ChannelID
	position uint64
	// time dates the next commit.
	time int64
}

// project stores changes as the shard's next commit. One with no channel is for f.id.
func (f *fixture) project(changes ...*store.Change) *store.Projection {
	f.t.Helper()
	if f.position == 0 {
		check(f.t, f.takeOver(1, "owner")) // a cache serves only an owner
	}
	for _, change := range changes {
		if change.ChannelId == "" {
			change.Workspace, change.ChannelId = f.id.Workspace, f.id.ID
		}
		if change.Head == nil {
			change.Head = &store.Head{Seq: 1}
		}
	}
	f.position++
	f.time++
	p := new(store.Projection)
	p.Add(f.position, &store.Commit{Time: f.time, Changes: changes})
	check(f.t, f.Project(f.t.Context(), f.shard, p))
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives a call's result, and fails the test on its error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantRecord(t *testing.T, what string, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("%s = {%v}, want {%v}", what, got, want)
	}
}
