package storetest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
)

// testLargeChannel has more of everything than a backend would write or read at once.
func testLargeChannel(t *testing.T, f *fixture) {
	const size = 2500
	users := make([]string, size)
	for i := range users {
		users[i] = fmt.Sprintf("user%04d", i)
	}
	f.project(joining(1, users...))
	posts, exodus := &store.Change{Head: &store.Head{Seq: size + 1}}, &store.Change{Head: &store.Head{Seq: size + 1}}
	for i, user := range users {
		seq := uint64(i + 2)
		posts.Events = append(posts.Events, &store.Event{
			Seq: seq, Ts: int64(seq), Bucket: 1, Type: store.EventType_MESSAGE, UserId: user, IdempotencyKey: "key", UserIds: users[:1],
		})
		posts.Members = append(posts.Members, &store.Member{UserId: user, JoinedSeq: 1, ReadSeq: seq})
		posts.Rows = append(posts.Rows, f.id.Stays().Row(user).Holding(store.Present()))
		if i >= 1 && i < 300 {
			exodus.Members = append(exodus.Members, &store.Member{UserId: user, Removed: true})
		}
	}
	day := store.DayOf(f.project(posts).Checkpoint.Time)

	members := must(f.Members(t.Context(), f.id, "", 2*size))(t)
	if !slices.EqualFunc(members, posts.Members, func(a, b *store.Member) bool { return a.UserId == b.UserId && a.ReadSeq == b.ReadSeq }) {
		t.Errorf("Members gave %d rows that differ from the %d stored", len(members), size)
	}
	for _, descending := range []bool{false, true} {
		everything := store.Range{From: 1, Through: math.MaxUint64, Limit: math.MaxInt, MaxBytes: math.MaxInt, Descending: descending}
		if events := must(f.Events(t.Context(), f.id, 1, everything))(t); len(events) != size+1 {
			t.Errorf("Events(%+v) gave %d events, want %d", everything, len(events), size+1)
		}
	}
	if rows := must(f.ScanRows(t.Context(), f.id.Stays(), store.RowRange{Limit: 2 * size}))(t); len(rows) != size {
		t.Errorf("ScanRows gave %d rows, want %d", len(rows), size)
	}
	if rows := must(f.Rows(t.Context(), f.id.Stays(), users))(t); len(rows) != size {
		t.Errorf("Rows gave %d rows, want %d", len(rows), size)
	}
	visits := make(map[store.KeyDigest]int)
	check(t, f.ScanKeys(t.Context(), f.id, day, func(digest store.KeyDigest) { visits[digest]++ }))
	for _, user := range users {
		if n := visits[store.DigestKey(user, "key")]; n != 1 {
			t.Fatalf("ScanKeys visited the key of %s %d times", user, n)
		}
	}
	f.project(exodus)
	f.wantMembers("", 3, users[0], users[300], users[301])
}

// testSeatsFollow reads everything twice, so that a cache answers too.
func testSeatsFollow(t *testing.T, f *fixture) {
	want := func(when string, info *store.Info, head *store.Head, member *store.Member) {
		t.Helper()
		for range 2 {
			got := f.seats("alice", f.id.ID)[0]
			wantRecord(t, "the info "+when, got.Info, info)
			wantRecord(t, "the head "+when, got.Head, head)
			wantRecord(t, "the member "+when, got.Member, member)
		}
	}
	f.project()
	want("before the channel exists", nil, nil, nil)
	created := joining(1, "bob")
	f.project(created)
	want("before she joins", created.Info, created.Head, nil)
	joined := joining(2, "alice")
	stale := f.project(joined)
	want("after she joins", joined.Info, joined.Head, joined.Members[0])
	read := &store.Change{Head: &store.Head{Seq: 3}, Info: &store.Info{Name: "renamed"}, Members: []*store.Member{{UserId: "alice", JoinedSeq: 2, ReadSeq: 3}}}
	f.project(read)
	want("after she reads", read.Info, read.Head, read.Members[0])
	left := leaving(4, "alice")
	f.project(left)
	want("after she leaves", read.Info, left.Head, nil)
	check(t, f.Project(t.Context(), f.shard, stale))
	want("after a stale projection", read.Info, left.Head, nil)
}

// testHeadComesLast reads while each projection adds a message and removes its author.
func testHeadComesLast(t *testing.T, f *fixture) {
	const last = 40
	day := store.DayOf(f.time)
	var users []string
	for seq := range last + 1 {
		users = append(users, fmt.Sprint("user", seq))
	}
	f.project(joining(1, users...))

	ctx, cancel := context.WithCancel(t.Context())
	var reader errgroup.Group
	defer func() { cancel(); _ = reader.Wait() }()
	reader.Go(func() error {
		for seq := uint64(2); seq <= last; {
			seats, err := f.Seats(ctx, f.shard, f.id.Workspace, []string{f.id.ID}, users[seq])
			if err != nil {
				return err
			}
			if seats[0].Head.Seq < seq {
				continue
			}
			if err := f.findRowsOf(ctx, seq, users[seq], day); err != nil || seats[0].Member != nil {
				return fmt.Errorf("with the head at %d, the member removed at %d is {%v}: %w", seats[0].Head.Seq, seq, seats[0].Member, err)
			}
			seq++
		}
		return nil
	})
	for seq := uint64(2); seq <= last; seq++ {
		change := leaving(seq, users[seq])
		change.Events = []*store.Event{{Seq: seq, Ts: int64(seq), Bucket: 1, Type: store.EventType_MESSAGE, UserId: users[seq], IdempotencyKey: "key"}}
		f.project(change)
	}
	check(t, reader.Wait())
}

func (f *fixture) findRowsOf(ctx context.Context, seq uint64, author string, day store.Day) error {
	if events, err := f.Events(ctx, f.id, 1, store.Range{From: seq, Through: seq, Limit: 1, MaxBytes: 1}); len(events) != 1 {
		return fmt.Errorf("the event is missing: %w", err)
	}
	if keyed, err := f.FindKey(ctx, f.id, day, store.DigestKey(author, "key")); keyed == nil {
		return fmt.Errorf("the key is missing: %w", err)
	}
	if ids, err := f.ChannelsOf(ctx, f.id.Workspace, author); len(ids) > 0 || err != nil {
		return fmt.Errorf("the user's channels are %q: %w", ids, err)
	}
	return nil
}
