package socket

import (
	"context"

	"github.com/dunlin-im/dunlin/protocol"
)

// Call is a REST call that came over a socket. The rate limit has counted it.
type Call struct {
	protocol.CallFrame
	protocol.Bearer
	// Session is the id of the connection.
	Session, Device string
	// Address is that of its [relay.Session].
	Address string
	// RelayKey and Again are those of its [relay.Frame].
	RelayKey string
	Again    bool
}

// Calls serves them.
type Calls interface {
	// ServeCall returns a success, or else a *protocol.Error.
	ServeCall(ctx context.Context, call *Call) (status int, body []byte, err error)
}

// call needs no order among frames, as REST calls have none.
func (s *session) call(in inbound) error {
	call := &Call{Bearer: s.bearer(), Session: s.id(), Device: s.device, Address: s.from, RelayKey: in.key, Again: in.again}
	if err := protocol.UnmarshalRequest(in.frame, &call.CallFrame); err != nil {
		return err
	}
	if s.calls.Load() >= protocol.MaxCallsInFlight {
		// Unlike overloaded, this code promises that the call was not made.
		refusal := protocol.Errorf(protocol.CodeRateLimited, "%d calls on this connection have no answer yet", protocol.MaxCallsInFlight)
		refusal.RetryAfterMS = 100
		return refusal
	}
	s.calls.Add(1)
	s.Go(func(ctx context.Context) {
		defer in.settled()
		status, body, err := s.Calls.ServeCall(ctx, call)
		s.calls.Add(-1)
		if err != nil {
			s.reply(&protocol.ErrorFrame{Header: protocol.Header{Type: protocol.TypeError, ID: call.ID}, Error: *s.Chat.Refusal(err)})
			return
		}
		s.reply(&protocol.ResultFrame{Header: protocol.Header{Type: protocol.TypeResult, ID: call.ID}, Status: status, Body: body})
	})
	return nil
}
