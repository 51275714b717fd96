package export

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A batch is longer than a client's page, by which the cold reader knows to read ahead.
	batchEvents, batchBytes = 2 * protocol.MaxPageItems, 4 << 20
	// A read is given up once it has failed steadyTries times while the channel stood still.
	steadyTries, mostTries = 3, 50
	retryPause             = 20 * time.Millisecond
)

// span is the seqs from from through through.
type span struct{ from, through uint64 }

// unreadableError is the failure of a read that neither a race nor an outage explains.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

func isUnreadable(err error) bool {
	_, lost := errors.AsType[unreadableError](err)
	return lost
}

// channelLog reads a channel while events are moved and destroyed under it.
type channelLog struct {
	chat *chat.Service
	view *channel.View
}

// refresh takes a new view, and reports whether events have moved or gone since the last.
func (l *channelLog) refresh(ctx context.Context) (changed bool, _ error) {
	fresh, err := l.chat.SystemView(ctx, l.view.ID)
	if err != nil {
		return false, err
	}
	changed, l.view = !proto.Equal(fresh.Marks, l.view.Marks), fresh
	return changed, nil
}

// read runs do, and after a failure again with a new view, which knows where events have gone.
func (l *channelLog) read(ctx context.Context, do func(history.Reader) error) error {
	for tries, steady := 1, 0; ; tries++ {
		err := do(l.chat.History(l.view))
		refusal, explained := errors.AsType[*protocol.Error](err)
		if err == nil || ctx.Err() != nil || (explained && refusal.Code != protocol.CodeColdDamaged) || tries == mostTries {
			return err
		}
		changed, viewErr := l.refresh(ctx)
		if viewErr != nil {
			return viewErr
		}
		if changed {
			continue
		}
		if steady++; steady == steadyTries {
			return unreadableError{err}
		}
		retry.Sleep(ctx, retryPause, nil)
	}
}

// next returns up to limit of the first events in s that still exist. Any other seq of s
// that is below end has been destroyed.
func (l *channelLog) next(ctx context.Context, s span, limit int) (events []*store.Event, end uint64, err error) {
	err = l.read(ctx, func(h history.Reader) (err error) {
		r := store.Range{From: s.from, Through: s.through, Limit: limit, MaxBytes: batchBytes}
		for events = nil; len(events) == 0 && !r.Done() && err == nil; {
			events, err = h.Stored(ctx, &r)
		}
		end = r.From
		return err
	})
	if err != nil {
		return nil, s.from, err
	}
	return events, end, nil
}

// first returns the first event in s that still exists, or nil.
func (l *channelLog) first(ctx context.Context, s span) (*store.Event, error) {
	events, _, err := l.next(ctx, s, 1)
	if len(events) == 0 {
		return nil, err
	}
	return events[0], nil
}

// around returns where a time falls in the log: no event through last is later, and none
// from next on is at or before it. Those between have been destroyed, or cannot be read.
func (l *channelLog) around(ctx context.Context, ts int64, head *store.Head) (last, next uint64, err error) {
	switch {
	case ts >= head.Ts:
		return head.Seq, head.Seq + 1, nil
	case ts < l.view.Info.CreatedTs:
		return 0, 1, nil
	}
	var exact bool
	err = l.read(ctx, func(h history.Reader) (err error) {
		last, _, err = h.SeqAt(ctx, ts)
		exact = h.View.Marks.ExpiredIn(last) == nil && h.View.Marks.ExpiredIn(last+1) == nil
		return err
	})
	if next = last + 1; err == nil && !exact {
		last, next, err = l.search(ctx, ts, head.Seq)
	}
	if isUnreadable(err) {
		return 0, head.Seq + 1, nil
	}
	return last, next, err
}

// search is around among expired events, which the index of times leaves out.
func (l *channelLog) search(ctx context.Context, ts int64, head uint64) (last, next uint64, _ error) {
	next = head + 1
	for s := (span{1, head}); s.from <= s.through; {
		middle := s.from + (s.through-s.from)/2
		event, err := l.first(ctx, span{middle, s.through})
		switch {
		case err != nil:
			return 0, 0, err
		case event == nil:
			s.through = middle - 1
		case event.Ts > ts:
			next, s.through = event.Seq, middle-1
		default:
			last, s.from = event.Seq, event.Seq+1
		}
	}
	return last, next, nil
}
