package socket

import (
	"bytes"
	"time"

	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/protocol"
)

// noteActivity needs mu. For most frames of a busy session it is one comparison. A
// call is left to its route.
func (s *session) noteActivity(kind protocol.FrameType, frame []byte, now time.Time) {
	if now.Sub(s.active.Time()).Abs() < presence.Grain || kind == protocol.TypeCall {
		return
	}
	if kind == protocol.TypeReceipt || bytes.Contains(frame, []byte(`"background"`)) {
		if !presence.IsActivity(frame) {
			return
		}
	}
	s.active = protocol.TSOf(now)
	s.Presence.Note(s.user(), now)
}

// acknowledge answers a frame that is only a header.
func (s *session) acknowledge(in inbound) error {
	var header protocol.Header
	if err := protocol.UnmarshalRequest(in.frame, &header); err != nil {
		return err
	}
	if header.ID != nil {
		s.reply(ack(header.ID, "", 0, 0))
	}
	in.settled()
	return nil
}

func (s *session) replaceWatch(in inbound) error {
	if len(in.frame) > protocol.MaxWatchBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "a presence frame is longer than the limit of %d bytes", protocol.MaxWatchBytes)
	}
	frame := new(protocol.WatchFrame)
	if err := protocol.UnmarshalRequest(in.frame, frame); err != nil {
		return err
	}
	if s.watch.Load() == nil {
		s.watch.Store(&presence.Watch{Viewer: s.identity, Workspace: s.workspace, Send: s.reply})
	}
	err := s.Presence.Replace(s.watch.Load(), frame, in.settled)
	if s.endedBy() != nil {
		s.endWatch() // whatever ended the session may have come too soon for this watch
	}
	return err
}

func (s *session) endWatch() {
	if watch := s.watch.Load(); watch != nil {
		s.Presence.End(watch)
	}
}
