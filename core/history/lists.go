package history

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// A page reads through a gap of up to shortGap messages, and steps over a longer one.
	shortGap = 8
	// A page first reads firstGapRows rows of gaps, and then twice as many each time.
	firstGapRows, mostGapRows = 8, 256
	// readStep bounds the events that are read at once by seq, whose sizes are not known.
	readStep = 128
)

// Messages returns the top-level messages in r that are listed, newest first, and
// lowers r's limits by them. It costs about what it returns, however much was deleted.
func (h Reader) Messages(ctx context.Context, r *store.Range) ([]*store.Event, error) {
	r.Descending, r.MessagesOnly, r.Through = true, true, min(r.Through, h.View.Head.LastMessageSeq)
	l := list{Reader: h, r: r, expired: h.View.ExpiredGaps(), deletions: h.View.Marks.GetDeleted() != nil, read: h.Read}
	return l.walk(ctx)
}

// Replies is Messages for the thread whose root has this ts, oldest first. If deletions
// is false, none of its replies has been deleted.
func (h Reader) Replies(ctx context.Context, thread int64, deletions bool, r *store.Range) ([]*store.Event, error) {
	r.Through = min(r.Through, h.View.Head.Seq)
	for _, period := range h.View.Marks.GetPeriods() {
		if thread > period.Start.GetTs() && thread <= period.Expired.GetTs() {
			r.From = max(r.From, period.Expired.Seq+1)
		}
	}
	l := list{Reader: h, r: r, thread: thread, deletions: deletions}
	l.read = func(ctx context.Context, part *store.Range) ([]*store.Event, error) {
		entries, err := h.Scan(ctx, h.View.ID.Replies(thread), numbered(part.From, part.Through, part.Limit, false))
		if err != nil {
			return nil, err
		}
		seqs := make([]uint64, len(entries))
		for i, entry := range entries {
			seqs[i] = store.NumberIn(entry.Name)
		}
		return h.takeAt(ctx, nil, seqs, part)
	}
	return l.walk(ctx)
}

// takeAt appends to taken what r selects from the events at seqs, which are in r's order.
func (h Reader) takeAt(ctx context.Context, taken []*store.Event, seqs []uint64, r *store.Range) ([]*store.Event, error) {
	for step := range slices.Chunk(seqs, readStep) {
		if r.Done() {
			break
		}
		slices.Sort(step)
		events, err := h.EventsAt(ctx, step)
		if err != nil {
			return nil, err
		}
		taken = r.TakeFrom(taken, events)
	}
	return taken, nil
}

// list is one reading of a page of the top level, or of a thread.
type list struct {
	Reader
	r         *store.Range
	thread    int64
	deletions bool
	expired   []*store.Gap
	// read returns all of the list's messages in a range, and narrows the range.
	read  func(context.Context, *store.Range) ([]*store.Event, error)
	taken []*store.Event
}

// stretch is what lies between two long gaps.
type stretch struct {
	from, through uint64
	// deleted counts the messages in its short gaps.
	deleted int
	// single says that it holds one message, at through.
	single bool
}

func (l *list) walk(ctx context.Context) ([]*store.Event, error) {
	r := l.r
	r.From = max(r.From, 1)
	for rows := firstGapRows; !r.Done(); rows = min(2*rows, mostGapRows) {
		gaps, window, err := l.gaps(ctx, rows)
		if err == nil {
			err = l.takeAll(ctx, l.stretches(window, gaps), gaps)
		}
		if err != nil {
			return nil, err
		}
		if r.Descending {
			r.Through = min(r.Through, window.from-1)
		} else {
			r.From = max(r.From, window.through+1)
		}
	}
	return l.taken, nil
}

// gaps reads some rows of gaps from where the page stands, and returns their gaps,
// joined, with the part of the page's range for which they are all that there are.
func (l *list) gaps(ctx context.Context, rows int) (gaps []*store.Gap, window stretch, err error) {
	r := l.r
	window = stretch{from: r.From, through: r.Through}
	var entries []*store.Entry
	if l.deletions {
		entries, err = l.Scan(ctx, l.View.ID.Gaps(l.thread), numbered(r.From>>store.GapBits, r.Through>>store.GapBits, rows, r.Descending))
	}
	if err == nil {
		gaps, err = appendGaps(slices.Clone(l.expired), entries)
	}
	gaps = store.JoinGaps(slices.DeleteFunc(gaps, (*store.Gap).GetStub))
	if len(entries) == rows {
		last := store.NumberIn(entries[rows-1].Name)
		if !r.Descending {
			window.through = min(window.through, (last+1)<<store.GapBits-1)
		} else if window.from = max(window.from, last<<store.GapBits); store.GapHolding(gaps, window.from) != nil {
			window.from = store.GapHolding(gaps, window.from).After + 1
		}
	}
	return gaps, window, err
}

func appendGaps(gaps []*store.Gap, entries []*store.Entry) ([]*store.Gap, error) {
	for _, entry := range entries {
		row, err := store.Decode[store.Gaps](entry.Value)
		if err != nil {
			return nil, err
		}
		gaps = append(gaps, row.Gaps...)
	}
	return gaps, nil
}

// stretches cuts the long gaps out of a window, and returns the rest in the page's order.
func (l *list) stretches(window stretch, gaps []*store.Gap) (all []stretch) {
	next := window
	var before *store.Gap
	for _, gap := range gaps {
		switch {
		case gap.Through < window.from || gap.After >= window.through:
		case gap.Count() <= shortGap && l.expired == nil: // what has expired may not be there to read
			next.deleted += int(gap.Count())
		default:
			next.through, next.single = gap.After, before != nil && gap.AfterCount == before.ThroughCount+1
			all, next, before = append(all, next), stretch{from: gap.Through + 1, through: window.through}, gap
		}
	}
	if all = append(all, next); l.r.Descending {
		slices.Reverse(all)
	}
	return all
}

// takeAll reads lone messages together, since each would otherwise cost a request.
func (l *list) takeAll(ctx context.Context, stretches []stretch, gaps []*store.Gap) (err error) {
	for len(stretches) > 0 && !l.r.Done() && err == nil {
		var singles []uint64
		for ; len(stretches) > 0 && stretches[0].single && len(singles) < l.r.Limit; stretches = stretches[1:] {
			singles = append(singles, stretches[0].through)
		}
		if singles != nil {
			l.taken, err = l.takeAt(ctx, l.taken, singles, l.r)
		} else {
			stretches, err = stretches[1:], l.take(ctx, stretches[0], gaps)
		}
	}
	return err
}

func (l *list) take(ctx context.Context, s stretch, gaps []*store.Gap) error {
	part := *l.r
	part.From, part.Through = s.from, s.through
	for extra := l.r.Limit/4 + 1; part.From <= part.Through && !l.r.Done(); extra *= 2 {
		part.Limit, part.MaxBytes = l.r.Limit+min(extra, s.deleted), l.r.MaxBytes
		events, err := l.read(ctx, &part)
		for _, event := range events {
			if store.GapHolding(gaps, event.Seq) == nil && l.r.Take(event) {
				l.taken = append(l.taken, event)
			}
		}
		if err != nil || (part.Limit > 0 && part.MaxBytes > 0) {
			return err
		}
	}
	return nil
}
