package shard

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

func (r *rig) feed() *Feed { return &Feed{shard: r.shards[0].Load()} }

// follow reads until the feed's end, and returns what it was told of, one seq at a time.
func (r *rig) follow(after Position) (told string, reached Position) {
	for reached = after; ; {
		ctx, cancel := context.WithTimeout(r.t.Context(), 2*feedPause)
		stretches, next, err := r.feed().Read(ctx, reached)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			return told, reached
		}
		check(r.t, err)
		for _, s := range stretches {
			for seq := s.After + 1; seq <= s.Through; seq++ {
				told += fmt.Sprint(s.Channel.ID, seq, " ")
			}
		}
		reached = next
	}
}

func (r *rig) wantFeed(after Position, want string) Position {
	r.t.Helper()
	told, reached := r.follow(after)
	if told != want {
		r.t.Fatalf("the feed told of %q, want %q", told, want)
	}
	return reached
}

func TestFeedTellsOfEachEventOnceFromMemoryOrTheStore(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		at := r.wantFeed(0, "a1 b1 ")
		r.wantSeq(r.post("a", "", "x"), 2)
		at = r.wantFeed(at, "a2 ")
		r.wantSeq(r.post("a", "", "x"), 3)
		r.wantSeq(r.post("b", "", "x"), 2)
		time.Sleep(3 * time.Hour) // all three are projected together
		r.wantSeq(r.post("a", "", "x"), 4)
		r.wantFeed(at, "a3 b2 a4 ")
		check(t, r.feed().Save(t.Context(), "test", at))

		successor := openRig(t, r.store)
		saved, err := successor.feed().Checkpoint(t.Context(), "test")
		check(t, err)
		successor.wantFeed(saved, "a3 b2 a4 ")
		if ids, err := successor.feed().Channels(t.Context(), store.ChannelID{Workspace: "w", ID: "a"}, 9); len(ids) != 1 || ids[0].ID != "b" {
			t.Errorf("the channels after a are %v, %v", ids, err)
		}
	})
}

func TestFeedSaysWhenItNoLongerReachesBack(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		caughtUp := r.wantFeed(0, "a1 b1 ")
		r.skew.Add(int64(FeedLifetime + 2*time.Hour))
		r.wantSeq(r.post("a", "", "x"), 2)
		time.Sleep(2 * projectDelay)
		r.wantFeed(caughtUp, "a2 ")
		if _, _, err := r.feed().Read(t.Context(), caughtUp-1); !errors.Is(err, ErrFeedTrimmed) {
			t.Errorf("reading from before what was dropped gave %v", err)
		}
	})
}
