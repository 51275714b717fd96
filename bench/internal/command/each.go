package command

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do for 0 to count-1, at most parallel at once, until one call fails.
func Each(ctx context.Context, count, parallel int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
