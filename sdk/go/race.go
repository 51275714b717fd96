package dunlin

import (
	"context"
	"fmt"
	"time"
)

// headStart is how long each entrant of a race has before the next one starts.
const headStart = 300 * time.Millisecond

// race returns the first success among one or more entrants, which start in order:
// each when one has failed or the one before has had its head start. It waits for
// them all, and gives any other success to discard, unless that is nil.
func race[E, T any](ctx context.Context, entrants []E, try func(context.Context, E) (T, error), discard func(T)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	var (
		results          = make(chan result)
		started, running int
		winner           T
		won              bool
		failures         error
	)
	for {
		var next <-chan time.Time
		if started == 0 || started < len(entrants) && ctx.Err() == nil {
			go func(entrant E) {
				value, err := try(ctx, entrant)
				results <- result{value, err}
			}(entrants[started])
			started, running, next = started+1, running+1, time.After(headStart)
		} else if running == 0 {
			break
		}
		select {
		case <-next:
		case got := <-results:
			switch running--; {
			case got.err != nil && failures == nil:
				failures = got.err
			case got.err != nil:
				failures = fmt.Errorf("%w; %w", failures, got.err)
			case !won:
				winner, won = got.value, true
				cancel()
			case discard != nil:
				discard(got.value)
			}
		}
	}
	if won {
		return winner, nil
	}
	return winner, failures
}
