package erasure

import (
	"cmp"
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const scrubEvents, followsAtOnce = 256, 1000

// eraseChannel starts again if the policy changes, or destruction overtakes it.
func (j *job) eraseChannel(ctx context.Context, id store.ChannelID) error {
	var found *finds
	err := chat.Persist(ctx, func() (err error) {
		// Events that a hold had spared go only by the channel's own destruction.
		if err := j.sweep(ctx, id, func(marks *store.Marks) bool { return marks.GetSpared() > 0 }); err != nil {
			return err
		}
		if found, err = j.scan(ctx, id); err != nil || j.DryRun {
			return err
		}
		// An edit is known as the user's by its message, so the messages go last.
		if err := j.scrub(ctx, id, found.policy, found.changes); err != nil {
			return err
		}
		if err := j.scrub(ctx, id, found.policy, found.freePosts()); err != nil {
			return err
		}
		return j.noteNewCopies(ctx, found, id)
	})
	if err == nil {
		err = j.sweep(ctx, id, func(marks *store.Marks) bool { return marks.GetDoomed() != nil })
	}
	if err == nil && !j.DryRun && j.Rounds == 0 {
		err = j.forget(ctx, id)
	}
	if err != nil {
		return err
	}
	report, firstFree := found.report()
	if !j.DryRun {
		report.Destroyed = protocol.ErasureCounts{} // scrub has counted it
	}
	j.Merge(report)
	j.FirstFree = store.Earlier(j.FirstFree, firstFree)
	return nil
}

func (j *job) sweep(ctx context.Context, id store.ChannelID, needed func(*store.Marks) bool) error {
	view, err := j.Region.Chat.SystemView(ctx, id)
	if err != nil || j.DryRun || !needed(view.Marks) {
		return err
	}
	return j.Region.Chat.SweepNow(ctx, []store.ChannelID{id})
}

// withdraw hides messages and reactions from members.
func (j *job) withdraw(ctx context.Context, id store.ChannelID, items []channel.Withdrawal) error {
	for len(items) > 0 && !j.DryRun {
		command := &channel.Withdraw{Caller: channel.System(id.Workspace), From: j.User, Items: items[:min(len(items), channel.MaxWithdrawals)]}
		if err := chat.Persist(ctx, func() error {
			result, err := j.Region.Chat.Do(ctx, id.ID, command)
			items = items[result.Seq:]
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// scrub destroys the content of some events, which ascend.
func (j *job) scrub(ctx context.Context, id store.ChannelID, p *policy.Policy, seqs []uint64) error {
	for len(seqs) > 0 {
		view, err := j.Region.Chat.SystemView(ctx, id)
		if err != nil {
			return err
		}
		events, err := nextToScrub(ctx, j.Region.Chat.History(view), seqs)
		if err != nil {
			return err
		}
		count, err := j.Region.Chat.Scrub(ctx, view, p, policy.Erased, events)
		if err != nil {
			return err
		}
		for _, event := range events[:count] {
			j.Destroyed.Add(countsOf(event))
		}
		if seqs, err = seqs[count:], j.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// nextToScrub returns the first of some events that lie in one place.
func nextToScrub(ctx context.Context, h history.Reader, seqs []uint64) ([]*store.Event, error) {
	seqs = seqs[:min(len(seqs), scrubEvents)]
	if slices.ContainsFunc(seqs, func(seq uint64) bool { return h.View.Marks.Passed(seq-1, seq) > 0 }) {
		return nil, channel.Overtaken()
	}
	_, through, err := h.PieceOf(ctx, seqs[0])
	if err != nil {
		return nil, err
	}
	if end := slices.IndexFunc(seqs, func(seq uint64) bool { return seq > through }); end > 0 {
		seqs = seqs[:end]
	}
	events, err := h.EventsAt(ctx, seqs)
	if err == nil && slices.ContainsFunc(events, (*store.Event).GetErased) {
		err = channel.Overtaken()
	}
	return events, err
}

// forget removes the threads that the user follows, and their other choices.
func (j *job) forget(ctx context.Context, id store.ChannelID) error {
	for from, more := "", true; more; {
		view, err := j.Region.Chat.SystemView(ctx, id)
		if err != nil {
			return err
		}
		follows, err := j.Region.Chat.History(view).Scan(ctx, id.Follows(j.User), store.RowRange{From: from, Limit: followsAtOnce})
		command := &channel.Forget{Caller: channel.System(id.Workspace), Target: j.User}
		for _, follow := range follows {
			from, command.Follows = string(follow.Name)+"\x00", append(command.Follows, store.NumberIn(follow.Name))
		}
		if err = cmp.Or(err, chat.Persist(ctx, func() error {
			_, err := j.Region.Chat.Do(ctx, id.ID, command)
			return err
		})); err != nil {
			return err
		}
		more = len(follows) == followsAtOnce
	}
	return nil
}
