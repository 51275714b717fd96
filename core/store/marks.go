package store

// PeriodOf returns the period that holds seq, or would once it is reached, or nil.
func (m *Marks) PeriodOf(seq uint64) *Period {
	for _, p := range m.GetPeriods() {
		if seq > p.Start.GetSeq() && (p.End == 0 || seq <= p.End) {
			return p
		}
	}
	return nil
}

// ExpiredIn returns the period in which seq has expired, or nil.
func (m *Marks) ExpiredIn(seq uint64) *Period {
	if p := m.PeriodOf(seq); seq <= p.GetExpired().GetSeq() {
		return p
	}
	return nil
}

// LiveThrough returns how far the log goes after seq, at most to limit, without an
// expired event.
func (m *Marks) LiveThrough(seq, limit uint64) uint64 {
	for _, p := range m.GetPeriods() {
		if p.HasExpired() && p.Expired.Seq > seq {
			return min(limit, max(seq, p.Start.GetSeq()))
		}
	}
	return limit
}

// Passed returns how many of the seqs with after < seq <= through destruction has passed.
func (m *Marks) Passed(after, through uint64) (count uint64) {
	for _, p := range m.GetPeriods() {
		if from, to := max(after, p.Start.GetSeq()), min(through, p.Destroyed); to > from {
			count += to - from
		}
	}
	return count
}

// HiddenPrefix returns the last seq up to which every event has expired.
func (m *Marks) HiddenPrefix() (through uint64) {
	for p := m.ExpiredIn(1); p != nil; p = m.ExpiredIn(through + 1) {
		through = p.Expired.Seq
	}
	return through
}

// HasExpired reports whether any of the period's events has.
func (p *Period) HasExpired() bool { return p.Expired.GetSeq() > p.Start.GetSeq() }

// ExpiryDue reports whether an event has outlived its period and is not yet hidden.
func (m *Marks) ExpiryDue(now int64) bool { return m.GetExpireAt() != 0 && m.ExpireAt <= now }

// Due returns when the channel next needs sweeping, or zero for never.
func (m *Marks) Due() int64 {
	if m.GetDoomed() != nil || m.GetCheckDelivery() {
		return 1
	}
	return Earlier(m.GetExpireAt(), Earlier(m.GetDestroyAt(), m.GetReviewAt()))
}

// Earlier returns the earlier of two times, where zero is never.
func Earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
