package session

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// maxRefreshes bounds the refreshes of one session that wait to be checked. One
// more is refused, and may be retried.
const maxRefreshes = 4

// signIn handles a connection's first frame. An error closes the connection.
func (s *Session) signIn(frame []byte) error {
	hello, err := parseHello(frame)
	if err != nil {
		return err
	}
	if !s.beginSignIn() {
		return nil
	}
	var claims token.Claims
	err = s.visit.SignIn(func() (err error) {
		claims, err = s.hub.verify(hello.Token)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.hub.seats.take(claims.Identity); err != nil {
		return err
	}
	ctx, cancel := s.hub.callContext()
	defer cancel()
	opening := relay.Session{
		ID: s.id, Bearer: claims.Bearer, Hello: relay.Hello{Device: hello.Device, Background: hello.Background}, Opened: protocol.TSOf(time.Now()),
	}
	if claims.Role != protocol.RoleMember {
		opening.Address = s.visit.Address
	}
	s.visit = nil
	epoch, err := s.hub.link.Open(ctx, opening)
	if err != nil {
		s.hub.seats.free(claims.Identity)
		return s.hub.explain(ctx, "open a session", err)
	}
	s.opened = true
	s.Heard()
	s.goLive(claims, encode(&protocol.ReadyFrame{
		Header:      protocol.Header{Type: protocol.TypeReady, ID: hello.ID},
		UserID:      claims.User,
		Workspace:   claims.Workspace,
		Epoch:       epoch,
		ExpiresInMS: expiresInMS(claims),
	}))
	return nil
}

func parseHello(frame []byte) (*protocol.HelloFrame, error) {
	if protocol.TypeOf(frame) != protocol.TypeHello {
		if err := protocol.UnmarshalRequest(frame, new(protocol.RawJSON)); err != nil {
			return nil, err
		}
		return nil, protocol.Errorf(protocol.CodeHelloRequired, "the first frame must be hello")
	}
	hello := new(protocol.HelloFrame)
	if err := protocol.UnmarshalRequest(frame, hello); err != nil {
		return nil, err
	}
	return hello, hello.Validate()
}

// beginSignIn reports false if the session is already closing.
func (s *Session) beginSignIn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = max(s.state, signingIn)
	return s.state == signingIn
}

func (s *Session) goLive(claims token.Claims, ready []byte) {
	s.mu.Lock()
	defer s.unlock()
	s.claims = claims
	if s.state == signingIn {
		s.state, s.express = live, true
		s.frames.pushFront(ready)
		s.watch()
	}
}

// queueRefresh has a refresh checked on another goroutine, since the verifier may
// wait and the reader may not.
func (s *Session) queueRefresh(frame []byte) error {
	if len(frame) > protocol.MaxHelloBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "a refresh is longer than the limit of %d bytes", protocol.MaxHelloBytes)
	}
	var request protocol.RefreshFrame
	if err := protocol.UnmarshalRequest(frame, &request); err != nil {
		return err
	}
	if s.refreshRate == nil {
		s.refreshRate = rate.NewLimiter(protocol.RefreshRate, protocol.RefreshBurst)
	}
	if !s.refreshRate.Allow() {
		return protocol.Errorf(protocol.CodeRateLimited, "this connection sent more than %d refreshes a second", protocol.RefreshRate)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.refreshes) == maxRefreshes {
		return protocol.Errorf(protocol.CodeRateLimited, "%d refreshes are already being checked", maxRefreshes)
	}
	if s.refreshes = append(s.refreshes, request); len(s.refreshes) == 1 {
		s.hub.goroutines.Go(func() {
			for more := true; more; request, more = s.nextRefresh() {
				s.reply(s.refresh(request))
			}
		})
	}
	return nil
}

// nextRefresh forgets the refresh just answered and returns the one after it.
func (s *Session) nextRefresh() (request protocol.RefreshFrame, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refreshes = s.refreshes[1:]; len(s.refreshes) == 0 {
		s.refreshes = nil
		return request, false
	}
	return s.refreshes[0], true
}

// refresh returns the frame that answers request. After an error the old token stands.
func (s *Session) refresh(request protocol.RefreshFrame) (answer any) {
	claims, err := s.hub.verify(request.Token)
	if err == nil {
		err = s.hub.renew(claims.Bearer)
	}
	if err != nil {
		return protocol.NewErrorFrame(request.ID, err)
	}
	s.mu.Lock()
	defer s.unlock()
	if claims.Identity != s.claims.Identity {
		return protocol.NewErrorFrame(request.ID,
			protocol.Errorf(protocol.CodeInvalidToken, "the new token must have the same user, workspace and role as the old"))
	}
	if s.state == live {
		s.claims.Expires = claims.Expires
		s.watch()
	}
	return &protocol.AckFrame{Header: protocol.Header{Type: protocol.TypeAck, ID: request.ID}, ExpiresInMS: expiresInMS(claims)}
}

// expiresInMS is never zero, which a frame would leave out.
func expiresInMS(claims token.Claims) int64 { return max(time.Until(claims.Expires).Milliseconds(), 1) }

func (h *Hub) verify(raw string) (token.Claims, error) {
	ctx, cancel := h.callContext()
	defer cancel()
	claims, err := h.cfg.Verifier.Verify(ctx, raw)
	if err != nil {
		return claims, h.explain(ctx, "check a token", err)
	}
	return claims, nil
}

func (h *Hub) renew(bearer protocol.Bearer) error {
	ctx, cancel := h.callContext()
	defer cancel()
	if err := h.link.Renew(ctx, bearer); err != nil {
		return h.explain(ctx, "renew a session", err)
	}
	return nil
}

// callContext bounds one call to the verifier or the core.
func (h *Hub) callContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(h.closing, h.cfg.HelloTimeout)
}

// explain turns the failure of a call made with ctx into an error for the client.
func (h *Hub) explain(ctx context.Context, operation string, err error) error {
	_, known := errors.AsType[*protocol.Error](err)
	switch {
	case h.closing.Err() != nil:
		return ShuttingDown()
	case known:
		return err
	case ctx.Err() != nil:
		return protocol.Errorf(protocol.CodeUnavailable, "the server took too long to %s", operation)
	}
	h.cfg.Logger.Error("cannot "+operation, "error", err)
	return err
}
