package session

import "github.com/dunlin-im/dunlin/protocol"

// Heard notes that the client is alive. A transport that has PingBytes calls it
// on any input.
func (s *Session) Heard() { s.lastHeard.Store(int64(s.hub.uptime())) }

// SignedIn reports whether hello has succeeded. Only the reader may ask.
func (s *Session) SignedIn() bool { return s.opened }

// Receive takes the next piece of the client's stream of frames, and does not
// keep it. Signing in happens within the call, which is what makes frames behind
// hello wait their turn; once SignedIn, Receive never waits.
func (s *Session) Receive(p []byte) {
	for len(p) > 0 && !s.deaf.Load() {
		limit, what := protocol.MaxFrameBytes, "a frame"
		if !s.opened {
			limit, what = protocol.MaxHelloBytes, "the first frame"
		}
		frame, rest, fits := s.lines.next(p, limit)
		switch {
		case !fits:
			s.Close(protocol.Errorf(protocol.CodeTooLarge, "%s is longer than the limit of %d bytes", what, limit))
		case len(frame) > 0:
			s.handle(frame)
		}
		p = rest
	}
}

// EndFrame ends a frame that came without its newline, if there is one.
func (s *Session) EndFrame() {
	if s.lines.unfinished != nil {
		s.Receive([]byte{'\n'})
	}
}

func (s *Session) handle(frame []byte) {
	if !s.opened {
		if err := s.signIn(frame); err != nil {
			s.Close(err)
		}
		return
	}
	switch kind := protocol.TypeOf(frame); {
	case kind == protocol.TypeSend && s.hub.traced != nil:
		s.hub.traceSend(s.id, frame)
	case kind == protocol.TypeHello:
		s.refuse(frame, protocol.Errorf(protocol.CodeInvalidArgument, "this connection has already said hello; send refresh to replace its token"))
	case kind == protocol.TypeRefresh:
		if err := s.queueRefresh(frame); err != nil {
			s.refuse(frame, err)
		}
	default:
		s.hub.link.Frame(s.id, frame)
	}
}

func (s *Session) refuse(frame []byte, err error) {
	s.reply(protocol.NewErrorFrame(protocol.HeaderOf(frame).ID, err))
}
