// Package retry says how long to wait before calling another service again.
package retry

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// Backoff returns the wait after some failures in a row, one or more. It doubles from
// first up to most, and up to a quarter is added at random, so it is never under first.
func Backoff(first, most time.Duration, failures int) time.Duration {
	wait := first
	for ; failures > 1 && wait < most; failures-- {
		wait = min(2*wait, most)
	}
	return wait + rand.N(wait/4+1)
}

// After returns the wait that a response's Retry-After asks for, or zero.
func After(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

// Sleep returns after wait, or sooner if ctx ends or wake, which may be nil, is ready.
func Sleep(ctx context.Context, wait time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(wait):
	case <-wake:
	case <-ctx.Done():
	}
}
