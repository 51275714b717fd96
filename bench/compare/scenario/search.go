//go:build linux

package scenario

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/compare/report"
)

const (
	latencyLimit = 200 * time.Millisecond
	latePoll     = 50 * time.Millisecond
	// A search ends when a rate that failed is within this factor of one that held.
	precision = 1.1
	firstStep = 1.2
	leastRate = 10
)

var (
	errNotHeld = errors.New("not held")
	errLate    = fmt.Errorf("over 1%% of deliveries took %v", latencyLimit)
)

// guesses are near what each server holds in groups of 50. A wrong one costs only more trials.
var guesses = map[report.Peer]float64{
	report.Dunlin: 15_000, report.Centrifuge: 7_500, report.Centrifugo: 1_900, report.NATS: 1_300, report.WuKongIM: 350, report.Floor: 60_000,
}

// groupsMax searches for the highest rate whose p99 is under the limit.
func (r Run) groupsMax(ctx context.Context) (best report.Figures, _ error) {
	guess := r.Guess
	if guess == 0 {
		guess = int(guesses[r.Peer] * math.Sqrt(50/float64(r.GroupSize)))
	}
	limited := false
	held, failed, err := search(guess, func(rate int) (bool, error) {
		figures, err := r.hold(ctx, rate)
		// A server may refuse or drop clients that overload it, but may not break a guarantee.
		if err != nil && (!errors.Is(err, errNotHeld) || errors.Is(err, order.ErrBroken) || ctx.Err() != nil) {
			return false, err
		}
		outcome := "held"
		if err == nil {
			best = figures
		} else {
			outcome, limited = err.Error(), figures.Limited
		}
		fmt.Fprintf(r.Progress, "  %d a second, with the generator %.0f%% busy: %s\n", rate, 100*figures.GeneratorBusy, outcome)
		return err == nil, nil
	})
	// What matters is whether the generator was why the next rate failed.
	best.HeldRate, best.FailedRate, best.Limited = held, failed, limited
	return best, err
}

// search steps away from the guess, ever faster, until it has a rate on each side, and then halves the gap.
func search(guess int, holds func(rate int) (bool, error)) (held, failed int, _ error) {
	for rate, step := max(guess, leastRate), firstStep; ; step = min(step*step, 2) {
		ok, err := holds(rate)
		if err != nil {
			return 0, 0, err
		}
		if ok {
			held = rate
		} else {
			failed = rate
		}
		switch {
		case failed == 0:
			rate = int(float64(held) * step)
		case held == 0 && failed == leastRate:
			return 0, 0, fmt.Errorf("not even %d a second held", leastRate)
		case held == 0:
			rate = max(int(float64(failed)/step), leastRate)
		case float64(failed) <= float64(held)*precision+1:
			return held, failed, nil
		default:
			rate = int(math.Round(math.Sqrt(float64(held) * float64(failed))))
		}
	}
}

// hold offers one rate, and gives up as soon as the p99 cannot be met.
func (r Run) hold(ctx context.Context, rate int) (report.Figures, error) {
	return r.try(ctx, groupsOf(r.GroupSize, groupUsers/r.GroupSize), func(t *trial) error {
		if err := t.warm(ctx); err != nil {
			return err
		}
		err := t.time(ctx, func() error {
			sends, late, nextLook := r.schedule(t, t.Conns, rate), false, t.Now()
			err := t.Run(ctx, r.duration(), func() bool {
				if now := t.Now(); now >= nextLook {
					nextLook, late = now+latePoll, t.Deliveries.AtLeast(latencyLimit) > int64(sends.total*r.GroupSize/100)
				}
				return sends.step() || late
			})
			if err == nil && late {
				return errLate
			}
			return err
		})
		if err == nil && t.Deliveries.Percentile(99) >= latencyLimit {
			err = errLate
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errNotHeld, err)
		}
		return nil
	})
}
