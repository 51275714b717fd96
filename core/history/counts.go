package history

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// Counts returns the view's member's unread messages, and those of them that mention
// the member. It reads nothing if the view's [channel.Badge] is whole.
func (h Reader) Counts(ctx context.Context) (unread, mentions uint64, err error) {
	view, badge := h.View, h.View.Badge()
	if badge.UnreadNeedsGaps {
		gaps, err := h.gapsAfter(ctx, 0, view.Member.ReadSeq)
		if err != nil {
			return 0, 0, err
		}
		badge.Unread = view.Unread(gaps)
	}
	if badge.Whole() {
		return badge.Unread, badge.Mentions, nil
	}
	named, namedErr := h.countMentions(ctx, view.Member.UserId, badge.MentionRowsThrough)
	broadcasts, err := h.countMentions(ctx, "", badge.BroadcastRowsThrough)
	return badge.Unread, badge.Mentions + named + broadcasts, cmp.Or(namedErr, err)
}

// UnreadReplies counts the live replies that follow a user's cursor in a thread.
func (h Reader) UnreadReplies(ctx context.Context, follow *store.Follow, thread *store.Thread) (_ uint64, err error) {
	var gaps []*store.Gap
	if follow.ReadNumber < thread.GetPosted() && thread.Count < thread.Posted {
		gaps, err = h.gapsAfter(ctx, follow.ThreadTs, follow.ReadSeq)
	}
	return store.Remaining(follow.ReadNumber, thread.GetPosted(), gaps), err
}

func (h Reader) gapsAfter(ctx context.Context, thread int64, seq uint64) (gaps []*store.Gap, err error) {
	err = h.eachNumbered(ctx, h.View.ID.Gaps(thread), seq>>store.GapBits, h.View.Head.Seq>>store.GapBits, func(entries []*store.Entry) (err error) {
		gaps, err = appendGaps(gaps, entries)
		return err
	})
	return gaps, err
}

func (h Reader) countMentions(ctx context.Context, user string, through uint64) (count uint64, err error) {
	marks := h.View.Marks
	for after := h.View.Member.ReadSeq; after < through && err == nil; {
		if period := marks.ExpiredIn(after + 1); period != nil {
			after = period.Expired.Seq
			continue
		}
		end := marks.LiveThrough(after, through)
		after, err = end, h.eachNumbered(ctx, h.View.ID.Mentions(user), after+1, end, func(entries []*store.Entry) error {
			count += uint64(len(entries))
			return nil
		})
	}
	return count, err
}
