package storetest

import (
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

func testChannel(t *testing.T, f *fixture) {
	wantRecord(t, "the first checkpoint", must(f.Checkpoint(t.Context(), f.shard))(t), &store.Checkpoint{})
	if got := must(f.Channel(t.Context(), f.id))(t); got != (store.Summary{}) {
		t.Fatalf("a missing channel = %v", got)
	}
	info, head, marks := &store.Info{Kind: "public", Name: "General"}, &store.Head{Seq: 2, Ts: 20}, &store.Marks{ExpireAt: 7}
	last := &store.Event{Seq: 1, Bucket: 1, Type: store.EventType_MESSAGE, Text: "hi"}
	f.project(&store.Change{Info: info, Marks: marks, Events: []*store.Event{last}})
	f.project(&store.Change{Head: head})
	for _, got := range []store.Summary{must(f.Channel(t.Context(), f.id))(t), f.seats("u", f.id.ID)[0].Summary, f.seats("u", f.id.ID)[0].Summary} {
		wantRecord(t, "info", got.Info, info)
		wantRecord(t, "head", got.Head, head)
		wantRecord(t, "marks", got.Marks, marks)
		wantRecord(t, "last", got.Last, last)
	}
	p := f.project(&store.Change{Last: &store.Event{}})
	if got := f.seats("u", f.id.ID)[0].Last; got.GetSeq() != 0 || got.GetText() != "" {
		t.Errorf("a last message that was removed = %v", got)
	}
	wantRecord(t, "checkpoint", must(f.Checkpoint(t.Context(), f.shard))(t), p.Checkpoint)
}

// joining returns a change in which users join at seq.
func joining(seq uint64, users ...string) *store.Change {
	change := &store.Change{
		Head:   &store.Head{Seq: seq},
		Info:   &store.Info{Kind: "private"},
		Events: []*store.Event{{Seq: seq, Ts: int64(seq), Bucket: 1, Type: store.EventType_MEMBERS_ADDED, UserIds: users}},
	}
	for _, user := range users {
		change.Members = append(change.Members, &store.Member{UserId: user, JoinedSeq: seq})
	}
	return change
}

func leaving(seq uint64, user string) *store.Change {
	return &store.Change{Head: &store.Head{Seq: seq}, Members: []*store.Member{{UserId: user, Removed: true}}}
}

func (f *fixture) wantMembers(after string, limit int, want ...string) {
	f.t.Helper()
	var got []string
	for _, member := range must(f.Members(f.t.Context(), f.id, after, limit))(f.t) {
		got = append(got, member.UserId)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("Members(after %q, limit %d) = %q, want %q", after, limit, got, want)
	}
}

func (f *fixture) wantChannels(user string, want ...string) {
	f.t.Helper()
	if got := must(f.ChannelsOf(f.t.Context(), f.id.Workspace, user))(f.t); !slices.Equal(got, want) {
		f.t.Errorf("ChannelsOf(%q) = %q, want %q", user, got, want)
	}
}

func (f *fixture) seats(user string, ids ...string) []store.Seat {
	f.t.Helper()
	return must(f.Seats(f.t.Context(), f.shard, f.id.Workspace, ids, user))(f.t)
}

func testMembers(t *testing.T, f *fixture) {
	similar := joining(1, "al")
	similar.Workspace, similar.ChannelId = f.id.Workspace, f.id.ID+"2"
	f.project(joining(1, "bob", "al", "émile", "alice", "Zed"), similar)
	f.wantMembers("", 10, "Zed", "al", "alice", "bob", "émile")
	f.wantMembers("al", 2, "alice", "bob")
	f.wantChannels("al", "general", "general2")

	read := &store.Member{UserId: "alice", JoinedSeq: 1, ReadSeq: 9}
	f.project(leaving(2, "al"), &store.Change{Members: []*store.Member{read}})
	wantRecord(t, "alice", f.seats("alice", "general")[0].Member, read)
	seats := f.seats("al", "missing", "general2", "general")
	if seats[0] != (store.Seat{}) || seats[1].Member == nil || seats[2].Member != nil || seats[2].Info == nil || seats[2].Head == nil {
		t.Errorf("the seats of a user removed from the last = %v", seats)
	}
	f.wantMembers("", 3, "Zed", "alice", "bob")
	f.wantChannels("al", "general2")
	f.wantChannels("alice", "general")

	f.project(joining(3, "al"))
	f.wantChannels("al", "general", "general2")
}

func testStaleProjection(t *testing.T, f *fixture) {
	stale := f.project(joining(1, "alice", "bob"))
	latest := f.project(leaving(2, "bob"))
	check(t, f.Project(t.Context(), f.shard, latest))
	check(t, f.Project(t.Context(), f.shard, stale))
	f.wantMembers("", 10, "alice")
	f.wantChannels("bob")
	wantRecord(t, "head", must(f.Channel(t.Context(), f.id))(t).Head, &store.Head{Seq: 2})
	wantRecord(t, "checkpoint", must(f.Checkpoint(t.Context(), f.shard))(t), latest.Checkpoint)
}

func testWorkspaces(t *testing.T, f *fixture) {
	f.project(joining(1, "alice"))
	// Joined without a separator, each of these would spell the first channel.
	for _, other := range []store.ChannelID{
		{Workspace: f.id.Workspace + "g", ID: "eneral"},
		{Workspace: f.id.Workspace[1:], ID: "general"},
	} {
		f.id = other
		if got := must(f.Channel(t.Context(), other))(t); got.Info != nil {
			t.Errorf("Channel(%v) = %v", other, got)
		}
		f.wantMembers("", 10)
		f.wantChannels("alice")
		if events := must(f.Events(t.Context(), other, 1, store.Range{From: 1, Through: 9, Limit: 9, MaxBytes: 1 << 20}))(t); len(events) > 0 {
			t.Errorf("Events(%v) = %v", other, events)
		}
	}
}
