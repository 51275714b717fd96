package mover

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// compactInterval spares a store from which something expires every hour from being rewritten as often.
const compactInterval = 24 * time.Hour

func destroyed(counts protocol.TieringCounts) bool {
	return counts.ExpiredEvents+counts.RewrittenFiles > 0
}

// compaction is a schedule's own.
type compaction struct {
	owed bool
	last time.Time
}

func (m *Mover) compactIfOwed(ctx context.Context) error {
	if !m.compaction.owed || m.region.Now().Sub(m.compaction.last).Abs() < compactInterval {
		return nil
	}
	err := m.region.Compact(ctx)
	if err == nil {
		m.compaction = compaction{last: m.region.Now()}
	}
	return err
}
