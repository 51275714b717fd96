package store

import (
	"cmp"
	"slices"
)

// Holds reports whether seq lies in the gap.
func (g *Gap) Holds(seq uint64) bool { return seq > g.After && seq <= g.Through }

// Count returns how many messages the gap holds.
func (g *Gap) Count() uint64 { return g.ThroughCount - g.AfterCount }

// Gap returns the period's expired top-level messages.
func (p *Period) Gap() *Gap {
	return &Gap{After: p.PreviousMessage, Through: p.Expired.GetSeq(), AfterCount: p.Start.GetMessageCount(), ThroughCount: p.Expired.GetMessageCount()}
}

// JoinGaps sorts gaps of one list in place, and joins those with no message between.
// It changes no gap, and a stub joins none.
func JoinGaps(gaps []*Gap) []*Gap {
	slices.SortFunc(gaps, func(a, b *Gap) int { return cmp.Or(cmp.Compare(a.After, b.After), cmp.Compare(a.Through, b.Through)) })
	joined := gaps[:0]
	for _, gap := range gaps {
		n := len(joined) - 1
		if n < 0 || gap.Stub || joined[n].Stub || gap.AfterCount > joined[n].ThroughCount {
			joined = append(joined, gap)
		} else if last := joined[n]; gap.Through > last.Through {
			joined[n] = &Gap{After: last.After, AfterCount: last.AfterCount, Through: gap.Through, ThroughCount: gap.ThroughCount}
		}
	}
	return joined
}

// GapHolding returns the one of gaps, which are joined, that holds seq, or nil.
func GapHolding(gaps []*Gap, seq uint64) *Gap {
	i, _ := slices.BinarySearchFunc(gaps, seq, func(g *Gap, seq uint64) int { return cmp.Compare(g.Through, seq) })
	if i < len(gaps) && gaps[i].Holds(seq) {
		return gaps[i]
	}
	return nil
}

// Remaining returns how many of a list's messages numbered after < n <= through are in
// none of gaps, which may overlap.
func Remaining(after, through uint64, gaps []*Gap) uint64 {
	slices.SortFunc(gaps, func(a, b *Gap) int { return cmp.Compare(a.AfterCount, b.AfterCount) })
	var count uint64
	for _, gap := range gaps {
		if start := min(gap.AfterCount, through); start > after {
			count += start - after
		}
		after = max(after, gap.ThroughCount)
	}
	return count + through - min(after, through)
}
