package dunlin

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// activeInterval leaves a user who calls Active every 10 s online throughout.
const activeInterval = protocol.OnlineFor / 5

// signals is the frames that matter only now, and the watch. It uses no clock, lock or
// socket.
type signals struct {
	// waiting is dropped with its connection. said holds when each topic was last queued.
	waiting []any
	said    map[topic]time.Time

	watch protocol.WatchFrame
	// watchDue says that the server lacks the watch, which is to be sent from notBefore.
	watchDue  bool
	notBefore time.Time
}

// add queues a frame, unless its topic was queued within interval.
func (s *signals) add(about topic, frame any, now time.Time, interval time.Duration) {
	maps.DeleteFunc(s.said, func(t topic, at time.Time) bool { return t.kind == about.kind && now.Sub(at) >= interval })
	if _, lately := s.said[about]; lately || len(s.waiting) >= windowMessages {
		return
	}
	if s.said == nil {
		s.said = map[topic]time.Time{}
	}
	s.said[about], s.waiting = now, append(s.waiting, frame)
}

// due returns the frames to write now, and when to ask again, if ever.
func (s *signals) due(now time.Time, ids *frameIDs) (frames []any, wake time.Time) {
	frames, s.waiting = s.waiting, nil
	switch {
	case !s.watchDue:
	case now.Before(s.notBefore):
		wake = s.notBefore
	default:
		s.watch.ID, s.watchDue = ids.header(protocol.TypePresence).ID, false
		frames = append(frames, new(s.watch))
	}
	return frames, wake
}

// answered has the watch sent again, if it was refused for now.
func (s *signals) answered(id int64, refusal *protocol.Error, now time.Time) {
	if s.watch.ID != nil && *s.watch.ID == id && refusal != nil && refusal.Retryable() {
		s.watch.Background, s.watchDue, s.notBefore = true, true, now.Add(refusal.RetryAfter())
	}
}

// rewind begins a new connection.
func (s *signals) rewind(background bool) {
	s.waiting, s.said = nil, nil
	s.watch.Background, s.watchDue = background, len(s.watch.UserIDs) > 0
}

// Watch replaces the users whose [Presence] is handed over: each one's at once and
// after a reconnection, and then whenever they come or go. It never blocks.
func (c *Conn) Watch(userIDs ...string) error {
	watch := protocol.WatchFrame{Header: protocol.Header{Type: protocol.TypePresence, Background: c.options.Background}, UserIDs: slices.Clone(userIDs)}
	if err := watch.Validate(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.signals.watch, c.signals.watchDue = watch, true
	c.work.ring()
	return c.closedErr()
}

// Active says that the user is looking at the app, which keeps them online for
// [protocol.OnlineFor]. Call it every 10 s, or on every touch: it never blocks, and
// sends little.
func (c *Conn) Active() {
	c.signal(topic{kind: protocol.TypeActive}, &protocol.Header{Type: protocol.TypeActive}, activeInterval)
}

// Typing says that the user is typing in a channel, or in a thread if threadTS is not
// zero. Call it on every key: it never blocks, sends little, and may be dropped.
func (c *Conn) Typing(channelID string, threadTS protocol.TS) error {
	if err := protocol.CheckChannelID("channel_id", channelID); err != nil {
		return err
	}
	frame := &protocol.TypingFrame{Header: protocol.Header{Type: protocol.TypeTyping}, ChannelID: channelID, ThreadTS: threadTS}
	c.signal(Typing{ChannelID: channelID, ThreadTS: threadTS}.topic(), frame, protocol.TypingInterval)
	return nil
}

func (c *Conn) signal(about topic, frame any, interval time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.State == Connected {
		c.signals.add(about, frame, time.Now(), interval)
		c.work.ring()
	}
}

type backgroundKey struct{}

// Background returns a context whose calls are the app's doing rather than the user's,
// and so do not show the user as online.
func Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

func isBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }

func inBackground(query url.Values) url.Values {
	marked := url.Values{protocol.BackgroundParameter: {"true"}}
	maps.Copy(marked, query)
	return marked
}
