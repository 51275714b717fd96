package dunlin

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestFeedPassesEveryTypeOfEventInOrder(t *testing.T) {
	s := newScript(t, Position{Cursors: map[string]uint64{"a": 0}}, 100)
	s.ask("full a:0")
	s.end(protocol.SyncedFrame{})
	types := []protocol.FrameType{
		protocol.TypeMessageEdited, protocol.TypeStub, protocol.TypeMessageDeleted, protocol.TypeReactionAdded, protocol.TypeReactionRemoved,
		protocol.TypePinAdded, protocol.TypePinRemoved, protocol.TypeMemberUpdated, protocol.TypeChannelDeleted,
	}
	for i, kind := range slices.Backward(types) {
		frame, err := decodeFrame(fmt.Appendf(nil, `{"type":%q,"channel_id":"a","seq":%d,"ts":"1.000001"}`, kind, i+1))
		if err != nil {
			t.Fatal(err)
		}
		s.get(frame.(*eventFrame).Event)
	}
	for _, kind := range types {
		if event, _ := s.take().(Event); event.Type != kind {
			t.Fatalf("got %q, want %q", event.Type, kind)
		}
	}
	s.ask("partial a:9") // the channel was deleted
	s.end(protocol.SyncedFrame{LostChannels: []string{"a"}})
	s.read("lost-a")
}

func TestOnlyTheLatestPreferencesAreHandedOver(t *testing.T) {
	s := newScript(t, Position{Epoch: "e1"}, 4)
	muted := func(channelID string, muted bool) protocol.ChannelPreferences {
		return protocol.ChannelPreferences{ChannelID: channelID, Preferences: protocol.Preferences{Muted: muted}}
	}
	s.ask("full")
	s.notice(Preferences{muted("a", false)})
	s.notice(Preferences{muted("a", true)})
	s.end(protocol.SyncedFrame{AsOf: 7, Preferences: []protocol.ChannelPreferences{muted("a", false), muted("b", true)}})
	for _, channelID := range []string{"a", "b"} {
		if s.position().Since != 0 {
			t.Error("the position has passed preferences that still wait")
		}
		if got := s.take(); got != (Preferences{muted(channelID, true)}) {
			t.Errorf("got %+v", got)
		}
	}
	if s.take() != nil || s.position().Since != 7 {
		t.Errorf("more is waiting, or the position is %+v", s.position())
	}
}

func TestSignalsAreFewAndTheWatchIsKept(t *testing.T) {
	var s signals
	var ids frameIDs
	now := time.Now()
	due := func(after time.Duration, want int) []any {
		t.Helper()
		now = now.Add(after)
		frames, _ := s.due(now, &ids)
		if len(frames) != want {
			t.Fatalf("%d frames are due, want %d", len(frames), want)
		}
		return frames
	}
	press := func(channelID string) { s.add(Typing{ChannelID: channelID}.topic(), channelID, now, time.Second) }
	press("a")
	press("a")
	press("b")
	due(time.Second, 2)
	press("a")
	due(0, 1)

	s.watch.UserIDs, s.watchDue = []string{"bob"}, true
	s.answered(*due(0, 1)[0].(*protocol.WatchFrame).ID, protocol.Errorf(protocol.CodeOverloaded, "busy"), now)
	due(0, 0)
	due(time.Second, 1)
	press("c")
	s.rewind(true)
	if again := due(0, 1)[0].(*protocol.WatchFrame); !again.Background {
		t.Error("a reconnection would show the user as online")
	}
}
