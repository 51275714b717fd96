package dunlin

import (
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// resyncFrame is the decoded form of a frame that has only a type.
type resyncFrame struct{}

// eventFrame is an event, with the length of its frame.
type eventFrame struct {
	protocol.Event
	bytes int
}

// decodeFrame returns one of the frames that [session.handle] takes, or nil for a
// frame that needs no handling.
func decodeFrame(line []byte) (any, error) {
	var frame any
	switch frameType := protocol.TypeOf(line); frameType {
	case protocol.TypeReady:
		frame = new(protocol.ReadyFrame)
	case protocol.TypeAck:
		frame = new(protocol.AckFrame)
	case protocol.TypeError:
		frame = new(protocol.ErrorFrame)
	case protocol.TypeSynced:
		frame = new(protocol.SyncedFrame)
	case protocol.TypeReceipt:
		frame = new(protocol.ReceiptNotice)
	case protocol.TypeResult:
		frame = new(protocol.ResultFrame)
	case protocol.TypePresence:
		frame = new(protocol.PresenceFrame)
	case protocol.TypeTyping:
		frame = new(protocol.TypingFrame)
	case protocol.TypePreferences:
		frame = new(protocol.PreferencesNotice)
	case protocol.TypeThreadState:
		frame = new(protocol.ThreadStateNotice)
	case protocol.TypeResync:
		return resyncFrame{}, nil
	case protocol.TypePong:
		return nil, nil
	default:
		return decodeEvent(frameType, line)
	}
	return frame, protocol.Unmarshal(line, frame)
}

// decodeEvent takes any frame with a channel_id and a seq for an event.
func decodeEvent(frameType protocol.FrameType, line []byte) (any, error) {
	frame := &eventFrame{bytes: len(line)}
	if err := protocol.Unmarshal(line, &frame.Event); err != nil {
		// A newer type may give a known field another shape. It still moves the cursor.
		var place struct {
			ChannelID string `json:"channel_id"`
			Seq       uint64 `json:"seq"`
		}
		if frameType == protocol.TypeMessage || protocol.Unmarshal(line, &place) != nil {
			return nil, err
		}
		frame.Event = protocol.Event{Type: frameType, Message: protocol.Message{ChannelID: place.ChannelID, Seq: place.Seq}}
	}
	if frame.ChannelID == "" || frame.Seq == 0 {
		return nil, nil
	}
	return frame, nil
}

// handle applies a frame to the connection's state. An error ends the session.
func (s *session) handle(frame any) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	switch frame := frame.(type) {
	case *eventFrame:
		c.feed.event(frame.Event, frame.bytes)
	case *protocol.ReceiptNotice:
		c.feed.inbox.addReceipt(frame.Receipt)
	case *protocol.PresenceFrame:
		for _, presence := range frame.Users {
			c.feed.inbox.addNotice(Presence{presence})
		}
	case *protocol.TypingFrame:
		c.feed.inbox.addNotice(Typing{frame.ChannelID, frame.ThreadTS, frame.UserID, time.Now().Add(2 * protocol.TypingInterval)})
	case *protocol.PreferencesNotice:
		c.feed.notice(Preferences{frame.ChannelPreferences})
	case *protocol.ThreadStateNotice:
		c.feed.notice(ThreadState{frame.ThreadState})
	case *protocol.ResultFrame:
		if frame.ID != nil {
			c.asks.answered(*frame.ID, frame, nil)
			c.answers.notify()
			c.work.ring()
		}
	case *protocol.SyncedFrame:
		c.feed.synced(frame, time.Now())
		if missing := c.feed.outage.regions; !slices.Equal(missing, c.status.MissingRegions) {
			c.status.MissingRegions, c.statusIsNew = slices.Clone(missing), true
		}
		if failed := c.feed.outage.channels; !slices.Equal(failed, c.status.FailedChannels) {
			c.status.FailedChannels, c.statusIsNew = slices.Clone(failed), true
		}
	case resyncFrame:
		c.feed.resync()
	case *protocol.AckFrame:
		return s.answered(frame, nil)
	case *protocol.ErrorFrame:
		if frame.CloseCode != 0 {
			return s.closedBy(frame)
		}
		return s.answered(&protocol.AckFrame{Header: frame.Header}, &frame.Error)
	}
	c.updates.notify()
	if c.feed.wantsSync() {
		c.work.ring()
	}
	return nil
}

// answered passes an ack, or the refusal if that is not nil, to whoever made the
// request. It needs conn.mu.
func (s *session) answered(ack *protocol.AckFrame, refusal *protocol.Error) error {
	if ack.ID == nil {
		return nil
	}
	c, id, now := s.conn, *ack.ID, time.Now()
	c.work.ring()
	c.answers.notify()
	switch id {
	case 0: // never a request's id
	case s.refreshID:
		s.refreshID = 0
		s.refreshed <- refreshAnswer{lifetimeOf(ack.ExpiresInMS), refusal}
	case c.feed.syncs.awaiting:
		if refusal != nil && !c.feed.syncRefused(refusal, now) {
			return finalError{fmt.Errorf("the server refused to sync: %w", refusal)}
		}
	default:
		c.asks.answered(id, ack, refusal)
		c.signals.answered(id, refusal, now)
		c.receipts.answered(id, refusal, now)
		if send := c.outbox.answered(id, refusal, now); send != nil && refusal != nil {
			send.finish(protocol.Sent{}, refusal)
		} else if send != nil {
			send.finish(protocol.Sent{ChannelID: ack.ChannelID, Seq: ack.Seq, TS: ack.TS}, nil)
		}
	}
	return nil
}
