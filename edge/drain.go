package edge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/protocol"
)

// Drain sends the edge's clients elsewhere, for good. At once /readyz fails and new
// connections are closed with shutting_down; the present ones follow evenly over
// spread, or faster if they are few. REST goes on until [Server.Shutdown].
//
// It returns when no session is left or ctx has ended.
func (s *Server) Drain(ctx context.Context, spread time.Duration) {
	s.draining.Store(true)
	s.hub.Drain(ctx, spread)
}

// accept starts a session. It is in the hub before the flag is read, so either
// Drain finds it there or it is closed here. The refusal is a close frame because
// a browser cannot read a refused handshake.
func (s *Server) accept(transport session.Transport, visit *admission.Visit) *session.Session {
	accepted := s.hub.Accept(transport, visit)
	if s.draining.Load() {
		accepted.Close(session.ShuttingDown())
	}
	return accepted
}

// Ready returns nil if clients should come to this edge, and otherwise the
// *protocol.Error with which /readyz fails. Its status is 503 whatever the cause, as
// load balancers expect.
func (s *Server) Ready() error {
	if s.draining.Load() {
		return session.ShuttingDown()
	}
	err := s.hub.Link().Ready()
	if err == nil {
		return nil
	}
	problem := *protocol.Errorf(protocol.CodeUnavailable, "the core is not ready")
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		problem = *known
	}
	problem.Status = http.StatusServiceUnavailable
	return &problem
}
