package files

import (
	"context"
	"sync/atomic"
	"time"
)

// EraseUnsent deletes the uploads that a user began in this region by some time and that
// are in no message, and returns how many. A dry run only counts them.
func (s *Service) EraseUnsent(ctx context.Context, workspace, user string, through time.Time, dryRun bool) (int64, error) {
	stored, err := s.registry().Get(ctx, allowanceName(workspace, user))
	if err != nil {
		return 0, err
	}
	entries, err := decode[[]reservation](stored)
	if err != nil {
		return 0, err
	}
	var count atomic.Int64
	err = each(len(entries), func(i int) error {
		if entries[i].Made.After(through) {
			return nil
		}
		f, err := s.load(ctx, ref{workspace, entries[i].ID})
		for removed := false; err == nil && f.exists() && !removed; {
			// One that a send has just claimed is left to that send, or else to cleaning.
			if sent, err := s.inMessage(ctx, f); sent || err != nil || (f.claimed() && s.Now().Sub(f.Changed) < sendLifetime) {
				return err
			}
			if removed = dryRun; !dryRun {
				removed, err = s.remove(ctx, f)
			}
			if removed {
				count.Add(1)
			}
		}
		return err
	})
	return count.Load(), err
}
