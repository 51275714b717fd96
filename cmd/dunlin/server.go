package main

import (
	"context"
	"errors"
	"math"
	"time"
)

const serverHelp = "Each flag can also be a DUNLIN_* variable or a key in the --config file."

// stopTimeout bounds each stage of a stop.
const stopTimeout = 10 * time.Second

// within calls stop with a deadline of its own, since ctx has usually ended.
func within(ctx context.Context, timeout time.Duration, stop func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return stop(ctx)
}

type rateFlags struct {
	RateLimit float64 `default:"${rate_limit}" help:"Commands a second for each user; 0 turns off every rate limit."`
}

// Validate is kong's hook.
func (f rateFlags) Validate() error {
	if f.RateLimit < 0 || math.IsNaN(f.RateLimit) || f.RateLimit > math.MaxInt32 {
		return errors.New("--rate-limit must be a number of commands a second, or 0 for no limit")
	}
	return nil
}
