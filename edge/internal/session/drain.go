package session

import (
	"context"
	"slices"
	"time"
)

const (
	// maxDrainGap is the longest wait between two closes. A few sessions make no
	// storm, so they need not take a whole spread.
	maxDrainGap = 20 * time.Millisecond
	// endPoll is how often a drain looks whether a closed session has ended.
	endPoll = 5 * time.Millisecond
)

// Drain closes the present sessions with shutting_down, evenly over spread, and
// returns once they have ended or ctx has.
func (h *Hub) Drain(ctx context.Context, spread time.Duration) {
	sessions := slices.Collect(h.table.all)
	gap, due, reason := drainGap(len(sessions), spread), time.Now(), ShuttingDown()
	for _, s := range sessions {
		if s.hasReached(flushing) {
			continue
		}
		if !pause(ctx, time.Until(due)) {
			return
		}
		s.Close(reason)
		due = due.Add(gap)
	}
	for _, s := range sessions {
		for !s.hasReached(ended) {
			if !pause(ctx, endPoll) {
				return
			}
		}
	}
}

func drainGap(sessions int, spread time.Duration) time.Duration {
	return min(spread/time.Duration(max(sessions, 1)), maxDrainGap)
}

func (s *Session) hasReached(state state) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state >= state
}

// pause reports false if ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
