//go:build cluster

package cassandrastore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

const churningUsers = 4

// churn returns commits in which a few users keep joining, posting and leaving.
func churn(id store.ChannelID, random *rand.Rand) (commits []*store.Commit) {
	joined := make(map[string]uint64)
	for seq := uint64(1); seq <= 30; seq++ {
		user := fmt.Sprint("user", random.IntN(churningUsers))
		event := &store.Event{Seq: seq, Ts: int64(seq), Bucket: (seq-1)/8*8 + 1, UserId: user}
		change := &store.Change{Workspace: id.Workspace, ChannelId: id.ID, Head: &store.Head{Seq: seq}, Events: []*store.Event{event}}
		switch {
		case joined[user] == 0:
			joined[user], change.Info = seq, &store.Info{Name: fmt.Sprint(100 - seq)}
		case random.IntN(3) == 0:
			joined[user] = 0
		default:
			event.Type, event.IdempotencyKey, event.UserIds = store.EventType_MESSAGE, fmt.Sprint(seq), []string{user}
			change.Rows = []*store.Row{id.Mentions(user).Numbered(seq).Holding(store.Present()), id.Mentions(user).Numbered(seq / 2).Erased()}
			change.Destroyed = []*store.Destruction{{Bucket: 1, Through: seq / 4}}
		}
		change.Members = []*store.Member{{UserId: user, JoinedSeq: joined[user], Removed: joined[user] == 0, ReadSeq: seq}}
		commits = append(commits, &store.Commit{Time: int64(seq), Changes: []*store.Change{change}})
	}
	return commits
}

// cut groups commits into projections of up to longest.
func cut(commits []*store.Commit, longest int, random *rand.Rand) (projections []*store.Projection) {
	for next := 0; next < len(commits); {
		p := new(store.Projection)
		for end := min(len(commits), next+1+random.IntN(longest)); next < end; next++ {
			p.Add(uint64(next+1), commits[next])
		}
		projections = append(projections, p)
	}
	return projections
}

// describe returns all that can be read of a channel.
func describe(t *testing.T, s *Store, shard int, id store.ChannelID) string {
	var text strings.Builder
	note := func(value any, err error) {
		check(t, err)
		fmt.Fprintln(&text, value)
	}
	ctx := t.Context()
	note(s.Checkpoint(ctx, shard))
	note(s.Members(ctx, id, "", 10))
	for n := range churningUsers {
		user := fmt.Sprint("user", n)
		seats, err := s.Seats(ctx, shard, id.Workspace, []string{id.ID}, user)
		check(t, err)
		fmt.Fprintln(&text, seats[0].Info, seats[0].Head, seats[0].Member)
		note(s.ChannelsOf(ctx, id.Workspace, user))
		note(s.ScanRows(ctx, id.Mentions(user), store.RowRange{Limit: 99}))
	}
	for bucket := uint64(1); bucket < 30; bucket += 8 {
		note(s.BucketOf(ctx, id, bucket+1))
		note(s.Events(ctx, id, bucket, store.Range{From: 1, Through: 99, Limit: 99, MaxBytes: 1 << 20}))
	}
	check(t, s.ScanKeys(ctx, id, 0, func(digest store.KeyDigest) { note(s.FindKey(ctx, id, 0, digest)) }))
	return text.String()
}

func TestReplaysInAnyGroupingAndOrderLeaveTheSameRows(t *testing.T) {
	s := openShared(t)
	for seed := range 10 {
		var outcomes [2]string
		for zombies := range outcomes {
			shard, random := 2*seed+zombies, rand.New(rand.NewPCG(uint64(seed), 0))
			id := store.ChannelID{Workspace: fmt.Sprint(shard), ID: "general"}
			commits := churn(id, random)
			projections := cut(commits, 1, random)
			if zombies > 0 {
				// One owner gets to the end, and two others only part of the way.
				projections = cut(commits, 6, random)
				projections = append(projections, cut(commits[:25], 9, random)...)
				projections = append(projections, cut(commits[:12], 3, random)...)
				random.Shuffle(len(projections), func(i, j int) { projections[i], projections[j] = projections[j], projections[i] })
			}
			for _, p := range projections {
				check(t, s.Project(t.Context(), shard, p))
			}
			outcomes[zombies] = describe(t, s, shard, id)
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("seed %d: one commit at a time left\n%s\nand replays left\n%s", seed, outcomes[0], outcomes[1])
		}
	}
}

func TestBusyChannelCostsThreeRequests(t *testing.T) {
	const channels, messages = 30, 30
	s, commit := openShared(t), &store.Commit{Time: 1}
	for channel := range channels {
		change := &store.Change{Workspace: "w", ChannelId: fmt.Sprint(channel), Head: &store.Head{Seq: messages + 1}}
		for n := range uint64(messages) {
			user := fmt.Sprint("user", n)
			change.Events = append(change.Events, &store.Event{Seq: n + 2, Bucket: 1, Type: store.EventType_MESSAGE, UserId: user, IdempotencyKey: "key"})
			change.Members = append(change.Members, &store.Member{UserId: user, JoinedSeq: 1, ReadSeq: n + 2})
		}
		commit.Changes = append(commit.Changes, change)
	}
	p := new(store.Projection)
	p.Add(1, commit)
	before := s.Statements()
	check(t, s.Project(t.Context(), 0, p))
	check(t, s.Trim(t.Context(), 0, 2))
	if got, want := s.Statements()-before, uint64(3*channels+2); got != want {
		t.Errorf("a projection and its trim took %d requests, want %d", got, want)
	}
}

func TestACrowdJoinsAndLeavesInFewRequests(t *testing.T) {
	const crowd = 2*mutationPartitions + 1
	s := openShared(t)
	for step, want := range [][]string{{"crowd"}, nil} {
		seq := uint64(step + 1)
		change := &store.Change{Workspace: "w", ChannelId: "crowd", Head: &store.Head{Seq: seq}, Events: []*store.Event{{Seq: seq, Bucket: 1}}}
		for n := range crowd {
			change.Members = append(change.Members, &store.Member{UserId: fmt.Sprint("user", n), JoinedSeq: 1, Removed: want == nil})
		}
		p := new(store.Projection)
		p.Add(seq, &store.Commit{Time: int64(seq), Changes: []*store.Change{change}})
		before := s.Statements()
		check(t, s.Project(t.Context(), 0, p))
		if got := s.Statements() - before; got > 3+4 { // the users; the members, the event, the head and the checkpoint
			t.Errorf("step %d took %d requests", step, got)
		}
		for _, member := range change.Members {
			got, err := s.ChannelsOf(t.Context(), "w", member.UserId)
			if check(t, err); !slices.Equal(got, want) {
				t.Errorf("after step %d, %s is in %v, want %v", step, member.UserId, got, want)
			}
		}
	}
}
