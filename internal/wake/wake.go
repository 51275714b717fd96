// Package wake tells any number of goroutines that something has changed.
package wake

import (
	"context"
	"sync"
)

// Signal is a condition variable that works in a select. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// Next returns a channel that the next Notify closes. Take it before reading the
// state that it guards, and no change is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes all who wait.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until returns once holds does, asking again after each Notify, or when ctx ends.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for {
		next := s.Next()
		if holds() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Poke leaves a token in a channel of capacity one, unless one is there.
func Poke(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}
