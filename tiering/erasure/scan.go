package erasure

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const scanEvents, longestYield = 4000, 100 * time.Millisecond

// finds is what one channel has of the user. It holds no content.
type finds struct {
	policy *policy.Policy
	judge  *policy.Judge
	now    protocol.TS
	// through is the last ts that is erased.
	through int64
	// copies is nil until something may be destroyed.
	copies copies

	// posts are by seq. Each is kept for as long as any of its edits is.
	posts map[uint64]*post
	// changes are the edits and reactions that may go now.
	changes []uint64
	// tally is of the changes alone.
	tally
}

type post struct {
	verdict policy.Verdict
	files   int64
}

// tally is a report in the making.
type tally struct {
	protocol.ErasureReport
	firstFree int64
}

func (t *tally) add(counts protocol.ErasureCounts, verdict policy.Verdict, now protocol.TS) {
	switch {
	case verdict.Allows(now):
		t.Destroyed.Add(counts)
	case verdict.Hold != "":
		t.Keep(protocol.KeptData{Reason: protocol.KeptByHold, Matter: verdict.Hold, ErasureCounts: counts})
	default:
		t.Keep(protocol.KeptData{Reason: protocol.KeptByRetention, UntilTS: protocol.TS(verdict.From), ErasureCounts: counts})
		t.firstFree = store.Earlier(t.firstFree, verdict.From)
	}
}

func countsOf(event *store.Event) protocol.ErasureCounts {
	switch {
	case event.IsPost():
		return protocol.ErasureCounts{Messages: 1, Files: int64(len(event.Files))}
	case event.Type == store.EventType_MESSAGE_EDITED:
		return protocol.ErasureCounts{Edits: 1}
	}
	return protocol.ErasureCounts{Reactions: 1}
}

func (f *finds) freePosts() []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.posts)), func(seq uint64) bool { return !f.posts[seq].verdict.Allows(f.now) })
}

func (f *finds) report() (_ protocol.ErasureReport, firstFree int64) {
	for _, seq := range slices.Sorted(maps.Keys(f.posts)) {
		f.add(protocol.ErasureCounts{Messages: 1, Files: f.posts[seq].files}, f.posts[seq].verdict, f.now)
	}
	return f.ErasureReport, f.firstFree
}

// scan reads all that a channel stores, hides what is the user's, and judges it.
func (j *job) scan(ctx context.Context, id store.ChannelID) (*finds, error) {
	view, err := j.Region.Chat.SystemView(ctx, id)
	if err != nil || view.Info == nil {
		return new(finds), err
	}
	f := &finds{now: protocol.TSOf(j.Region.Now()), posts: make(map[uint64]*post)}
	if j.Rounds == 0 && view.Head.Ts > int64(f.now) && j.Ahead[id.ID] == 0 {
		if j.Ahead == nil {
			j.Ahead = make(map[string]int64)
		}
		j.Ahead[id.ID] = view.Head.Ts
	}
	f.through = max(int64(j.Through), j.Ahead[id.ID])
	if f.policy, err = j.Region.Chat.PolicyOf(ctx, id.Workspace); err != nil {
		return nil, err
	}
	if f.judge, err = j.Region.Chat.Judge(ctx, view, f.policy); err != nil {
		return nil, err
	}
	for from, end := uint64(1), view.Head.Seq; from <= end; {
		h, r := j.Region.Chat.History(view), store.Range{From: from, Through: end, Limit: scanEvents, MaxBytes: protocol.MaxPageBytes}
		events, err := h.Stored(ctx, &r)
		if err != nil {
			return nil, err
		}
		withdrawals, err := j.note(ctx, f, h, events)
		if err == nil {
			err = j.withdraw(ctx, id, withdrawals)
		}
		if err == nil {
			view, err = j.Region.Chat.SystemView(ctx, id)
		}
		if err != nil {
			return nil, err
		}
		// A message can be edited until it is hidden.
		if from = r.From; len(withdrawals) > 0 && !j.DryRun {
			end = view.Head.Seq
		}
		if from <= end {
			j.Region.Load.Yield(ctx, longestYield)
		}
	}
	return f, nil
}

// note judges those of some events that are the user's, and returns what is to be hidden.
func (j *job) note(ctx context.Context, f *finds, h history.Reader, events []*store.Event) (withdrawals []channel.Withdrawal, _ error) {
	for _, event := range events {
		own, edited := event.UserId == j.User && event.Ts <= f.through, f.posts[event.TargetSeq]
		switch {
		case event.Erased:
			continue
		case event.Type == store.EventType_MESSAGE_EDITED:
			// One that they made as a backend, to another's message, is that other's.
			if edited == nil && (!own || h.View.Marks.ExpiredIn(event.TargetSeq) == nil) {
				continue
			}
		case own && event.IsPost():
			withdrawals = append(withdrawals, channel.Withdrawal{Message: event.Seq})
		case own && (event.Type == store.EventType_REACTION_ADDED || event.Type == store.EventType_REACTION_REMOVED):
			withdrawals, edited = append(withdrawals, channel.Withdrawal{Message: event.TargetSeq, Emoji: event.Emoji, Event: event.Seq}), nil
		default:
			continue
		}
		if err := j.judge(ctx, f, h.View, event, edited); err != nil {
			return nil, err
		}
	}
	if j.Rounds > 0 || !slices.ContainsFunc(h.View.Marks.GetPeriods(), func(p *store.Period) bool { return p.Lifetime != 0 }) {
		return withdrawals, nil
	}
	outlived, err := j.outlivedReactions(ctx, h, events, f.through)
	return append(withdrawals, outlived...), err
}

// judge notes one of the user's events. edited is its message, if it is an edit of theirs.
func (j *job) judge(ctx context.Context, f *finds, view *channel.View, event *store.Event, edited *post) error {
	verdict := f.judge.Decide(policy.Subject{Cause: policy.Erased, Event: event})
	if verdict.Allows(f.now) && view.Marks.Passed(event.Seq-1, event.Seq) > 0 && !j.DryRun {
		return channel.Overtaken() // it was spared, and is about to be destroyed
	}
	if verdict.Allows(f.now) {
		if err := j.noteCopies(ctx, f, view, event); err != nil {
			return err
		}
	}
	if event.IsPost() {
		f.posts[event.Seq] = &post{verdict, int64(len(event.Files))}
		return nil
	}
	if f.add(countsOf(event), verdict, f.now); verdict.Allows(f.now) {
		f.changes = append(f.changes, event.Seq)
	} else if edited != nil {
		edited.verdict.Hold, edited.verdict.From = cmp.Or(edited.verdict.Hold, verdict.Hold), max(edited.verdict.From, verdict.From)
	}
	return nil
}

// outlivedReactions finds the user's reactions from the messages that bear them, for a
// channel in which the event that added one may have disappeared before its message.
func (j *job) outlivedReactions(ctx context.Context, h history.Reader, events []*store.Event, through int64) (withdrawals []channel.Withdrawal, err error) {
	posts := slices.DeleteFunc(slices.Clone(events), func(e *store.Event) bool {
		return !e.IsPost() || e.Ts > through || h.View.Marks.ExpiredIn(e.Seq) != nil
	})
	_, _, err = h.WithOverlays(ctx, posts, math.MaxInt, func(message *store.Event, overlay *store.Overlay) {
		for _, reaction := range overlay.GetReactions() {
			if channel.HasUnlisted(reaction) || slices.Contains(reaction.UserIds, j.User) {
				withdrawals = append(withdrawals, channel.Withdrawal{Message: message.Seq, Emoji: reaction.Emoji})
			}
		}
	})
	return withdrawals, err
}
