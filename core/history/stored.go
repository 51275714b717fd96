package history

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
)

const (
	sparedPage = 4
	// namedStays is the most users whose stays are read one by one.
	namedStays = 16
)

// Stored returns the next events in r that still exist, hidden or not, oldest first, and
// narrows r past them and past what has been destroyed. So a seq that r has left behind
// and that was not returned has been destroyed. It may return none before r is done. It
// is for the server's own work: no member may be shown what it returns.
func (h Reader) Stored(ctx context.Context, r *store.Range) ([]*store.Event, error) {
	r.From, r.Through = max(r.From, 1), min(r.Through, h.View.Head.Seq)
	if r.Done() {
		return nil, nil
	}
	part := *r
	for _, period := range h.View.Marks.GetPeriods() {
		if start := period.Start.GetSeq(); period.Destroyed > start && period.Destroyed >= r.From {
			if r.From > start {
				return h.storedAmongPassed(ctx, r, min(r.Through, period.Destroyed))
			}
			part.Through = min(part.Through, start)
			break
		}
	}
	events, err := h.Read(ctx, &part)
	part.Through = r.Through
	*r = part
	return events, err
}

func (h Reader) storedAmongPassed(ctx context.Context, r *store.Range, through uint64) ([]*store.Event, error) {
	_, seqs, err := h.SparedAfter(ctx, r.From-1)
	if err != nil {
		return nil, err
	}
	if seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq > through }); len(seqs) == 0 {
		r.From = through + 1
		return nil, nil
	}
	return h.takeAt(ctx, nil, seqs, r)
}

// SparedAfter returns the name of the first row of spared events that has any after a
// seq, and those. The name is zero if there is none.
func (h Reader) SparedAfter(ctx context.Context, after uint64) (name uint64, seqs []uint64, _ error) {
	for from, more := after+1, h.View.Marks.GetSpared() > 0; more; from = name + 1 {
		entries, err := h.Scan(ctx, h.View.ID.Spared(), store.RowRange{From: store.Number(from), Limit: sparedPage})
		rows, err := decodeAll[store.Seqs](entries, err)
		if err != nil {
			return 0, nil, err
		}
		for i, row := range rows {
			name = store.NumberIn(entries[i].Name)
			if first, _ := slices.BinarySearch(row.Seqs, after+1); first < len(row.Seqs) {
				return name, row.Seqs[first:], nil
			}
		}
		more = len(rows) == sparedPage
	}
	return 0, nil, nil
}

// EndedStays returns those of some users, or for nil of everyone, by user.
func (h Reader) EndedStays(ctx context.Context, users map[string]bool) (map[string][]*store.Stay, error) {
	ranges := []store.RowRange{{}}
	if h.View.Head.Leaves == 0 {
		return nil, nil
	} else if users != nil && len(users) <= namedStays {
		ranges = nil
		for _, user := range slices.Sorted(maps.Keys(users)) {
			ranges = append(ranges, store.RowRange{From: user + "\x00", Before: user + "\x01"})
		}
	}
	stays := make(map[string][]*store.Stay)
	for _, r := range ranges {
		for r.Limit = scanPage; ; {
			entries, err := h.Scan(ctx, h.View.ID.Stays(), r)
			page, err := decodeAll[store.Stay](entries, err)
			if err != nil {
				return nil, err
			}
			for i, stay := range page {
				if user, _, _ := strings.Cut(string(entries[i].Name), "\x00"); users == nil || users[user] {
					stays[user] = append(stays[user], stay)
				}
			}
			if len(page) < scanPage {
				break
			}
			r.From = string(entries[scanPage-1].Name) + "\x00"
		}
	}
	return stays, nil
}

// Custody returns what a command that destroys under a policy must bring.
func (h Reader) Custody(ctx context.Context, p *policy.Policy) (custody channel.Custody, err error) {
	custody = channel.Custody{Revision: p.OrDefault().Revision, Leaves: h.View.Head.Leaves}
	if custody.Leaves == 0 {
		return custody, nil
	}
	if custodians := p.Custodians(); custodians != nil {
		custody.Ended, err = h.EndedStays(ctx, custodians)
	}
	return custody, err
}
