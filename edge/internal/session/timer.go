package session

import (
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// onTimer acts on whichever of a session's deadlines has passed. Input only notes
// the time and never resets the timer, which so fires about once a PingInterval.
func (s *Session) onTimer() {
	s.mu.Lock()
	defer s.unlock()
	switch s.state {
	case awaitingHello:
		s.closeWith(protocol.Errorf(protocol.CodeTimeout, "no hello came within %v", s.hub.cfg.HelloTimeout))
	case live:
		s.watch()
	case flushing, lingering:
		// The timer may have fired for an earlier purpose just as it was reset.
		if s.hub.uptime() >= s.deadline {
			s.transport.Abort()
		}
	case signingIn, ended:
	}
}

// watch closes or pings a live session as needed, and sets the timer for the next
// time that either could be. The caller holds mu.
func (s *Session) watch() {
	cfg := &s.hub.cfg
	// Expiry is by the wall clock, which may step, so no wait is longer than this.
	wait := min(time.Until(s.claims.Expires), cfg.PingInterval)
	if wait <= 0 {
		s.closeWith(token.Expired(s.claims.Expires))
		return
	}
	ping := s.transport.PingBytes()
	switch quiet := s.hub.uptime() - time.Duration(s.lastHeard.Load()); {
	case ping == nil:
		s.timer.Reset(wait)
	case quiet >= cfg.IdleTimeout:
		s.closeWith(protocol.Errorf(protocol.CodeTimeout, "nothing came, not even a pong, for %v", cfg.IdleTimeout))
	case quiet >= cfg.PingInterval:
		s.timer.Reset(min(wait, cfg.IdleTimeout-quiet))
		s.queueControl(ping)
	default:
		s.timer.Reset(min(wait, cfg.IdleTimeout-quiet, cfg.PingInterval-quiet))
	}
}

// abortAfter bounds the stage of closing that starts now. The caller holds mu.
func (s *Session) abortAfter(wait time.Duration) {
	s.deadline = s.hub.uptime() + wait
	s.timer.Reset(wait)
}
