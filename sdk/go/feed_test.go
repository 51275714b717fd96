package dunlin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const me = "me"

func message(channelID string, seq uint64) protocol.Event {
	return protocol.Event{Type: protocol.TypeMessage, Message: protocol.Message{ChannelID: channelID, Seq: seq}}
}

func membership(frameType protocol.FrameType, channelID string, seq uint64) protocol.Event {
	event := message(channelID, seq)
	event.Type, event.UserIDs = frameType, []string{me}
	return event
}

func truncated(channelID string, from, to uint64) protocol.Event {
	event := message(channelID, to)
	event.Type, event.FromSeq = protocol.TypeTruncated, from
	return event
}

// script drives a feed by hand. Each event costs updateOverhead bytes.
type script struct {
	*testing.T
	*feed
	ids frameIDs
	now time.Time
}

// ask checks the next request, written as "full a:1", "partial a:1", "more" or "".
func (s *script) ask(want string) {
	s.Helper()
	s.now = s.now.Add(time.Minute)
	var got []string
	if frame, _ := s.nextSync(s.now, &s.ids); frame != nil {
		got = []string{"full"}
		if frame.Partial {
			got[0] = "partial"
		} else if frame.More {
			got[0] = "more"
		}
		for _, id := range slices.Sorted(maps.Keys(frame.Cursors)) {
			got = append(got, fmt.Sprintf("%s:%d", id, frame.Cursors[id]))
		}
	}
	if got := strings.Join(got, " "); got != want {
		s.Fatalf("asked %q, want %q", got, want)
	}
}

func (s *script) end(page protocol.SyncedFrame) {
	page.ID = new(s.ids.last)
	s.synced(&page, s.now)
}

func (s *script) get(events ...protocol.Event) {
	for _, event := range events {
		s.event(event, 0)
	}
}

// read takes all that waits, and checks it.
func (s *script) read(want string) {
	s.Helper()
	var got []string
	for update := s.take(); update != nil; update = s.take() {
		switch update := update.(type) {
		case Event:
			if update.Type == protocol.TypeTruncated {
				got = append(got, fmt.Sprintf("%s%d-%d", update.ChannelID, update.FromSeq, update.Seq))
			} else {
				got = append(got, fmt.Sprintf("%s%d", update.ChannelID, update.Seq))
			}
		case Receipt:
			got = append(got, fmt.Sprintf("%s@%d", update.UserID, update.Seq))
		case ChannelLost:
			got = append(got, "lost-"+update.ChannelID)
		case Reset:
			got = append(got, "reset")
		}
	}
	if got := strings.Join(got, " "); got != want {
		s.Fatalf("read %q, want %q", got, want)
	}
}

func (s *script) wantPosition(epoch string, cursors map[string]uint64) {
	s.Helper()
	if got := s.position(); got.Epoch != epoch || !maps.Equal(got.Cursors, cursors) {
		s.Fatalf("position = %+v, want %s %v", got, epoch, cursors)
	}
}

func newScript(t *testing.T, from Position, room int) *script {
	s := &script{T: t, feed: newFeed(Options{Resume: from, BufferBytes: room * updateOverhead, MaxBackoff: 15 * time.Second})}
	s.ready(me, "e1")
	return s
}

func found(id string, joined, head uint64) protocol.SyncedFrame {
	return protocol.SyncedFrame{NewChannels: []protocol.Channel{{ID: id, JoinedSeq: joined, Seq: head}}}
}

func TestFeedOfAFreshDevice(t *testing.T) {
	s := newScript(t, Position{}, 4)
	s.ask("full")
	s.get(message("a", 8))
	page := found("a", 1, 9)
	page.HasMore = true
	s.end(page)
	if s.started() {
		t.Fatal("started before the last page")
	}
	s.ask("more")
	s.end(found("b", 1, 5))
	if !s.started() {
		t.Fatal("not started after the last page")
	}
	s.wantPosition("e1", map[string]uint64{"a": 7, "b": 5})
	s.get(message("a", 9), message("b", 5), message("b", 6))
	s.read("a8 a9 b6")
	s.ask("")
}

func TestFeed(t *testing.T) {
	done := protocol.SyncedFrame{}
	lostA := protocol.SyncedFrame{LostChannels: []string{"a"}}
	for name, story := range map[string]func(s *script){
		"a repeat is dropped": func(s *script) {
			s.get(message("a", 5), message("a", 6), message("a", 6))
			s.read("a6")
			s.ask("")
		},
		"a gap is held and fetched, one sync at a time": func(s *script) {
			s.get(message("a", 8), message("a", 7))
			s.read("")
			s.ask("partial a:5")
			s.resync()
			s.ask("")
			s.get(message("a", 6), message("a", 7))
			s.end(done)
			s.read("a6 a7 a8")
			s.ask("full a:8")
		},
		"a truncated range is cut to what is new": func(s *script) {
			s.get(message("a", 7), message("a", 10), truncated("a", 2, 9))
			s.read("a6-9 a10")
		},
		"a channel joined live starts at its joining": func(s *script) {
			s.get(membership(protocol.TypeMembersAdded, "b", 40), message("b", 41))
			s.read("b40 b41")
			s.ask("")
		},
		"a channel joined while away starts at joined_seq": func(s *script) {
			s.get(message("b", 42))
			s.read("")
			s.ask("full a:5")
			s.end(found("b", 40, 42))
			s.ask("partial b:39")
			s.get(message("b", 40), message("b", 41))
			s.read("b40 b41 b42")
		},
		"a removal is confirmed, and late events are still repeats": func(s *script) {
			s.get(membership(protocol.TypeMemberRemoved, "a", 6))
			s.ask("partial a:6")
			s.end(lostA)
			s.get(message("a", 6))
			s.read("a6 lost-a")
			s.ask("")
			s.wantPosition("e1", nil)
		},
		"an old removal of a user who is back loses nothing": func(s *script) {
			s.get(membership(protocol.TypeMemberRemoved, "a", 6))
			s.ask("partial a:6")
			s.get(membership(protocol.TypeMembersAdded, "a", 7))
			s.end(lostA)
			s.ask("partial a:7")
			s.end(done)
			s.read("a6 a7")
			s.ask("")
		},
		"what does not fit is fetched once there is room": func(s *script) {
			for seq := range uint64(100) {
				s.get(message("a", 6+seq))
			}
			s.ask("")
			s.wantPosition("e1", map[string]uint64{"a": 5})
			s.read("a6 a7 a8 a9")
			s.ask("partial a:9")
		},
		"a refused page is asked for again": func(s *script) {
			s.resync()
			s.ask("full a:5")
			s.syncRefused(protocol.Errorf(protocol.CodeOverloaded, ""), s.now)
			s.ask("full a:5")
			s.end(protocol.SyncedFrame{HasMore: true})
			s.ask("more")
			s.syncRefused(protocol.Errorf(protocol.CodeRateLimited, ""), s.now)
			if frame, wake := s.nextSync(s.now, &s.ids); frame != nil || wake.Sub(s.now) != time.Second {
				s.Fatalf("the delay was not kept: %+v at %v", frame, wake)
			}
			s.ask("more")
			s.syncRefused(protocol.Errorf(protocol.CodeInvalidArgument, ""), s.now)
			s.ask("full a:5")
			if s.syncRefused(protocol.Errorf(protocol.CodeForbidden, ""), s.now) {
				s.Fatal("a first page refused for good would be asked for again")
			}
		},
		"a new epoch restarts at the heads, and says so first": func(s *script) {
			s.get(message("a", 6))
			s.ready(me, "e2")
			s.ask("full")
			s.read("")
			s.end(found("a", 1, 3))
			s.get(message("a", 4))
			s.wantPosition("e1", map[string]uint64{"a": 5})
			s.read("reset a4")
			s.wantPosition("e2", map[string]uint64{"a": 4})
		},
		"receipts merge, and since follows those handed over": func(s *script) {
			s.resync()
			s.ask("full a:5")
			s.end(protocol.SyncedFrame{AsOf: 77, Receipts: []protocol.Receipt{{UserID: "bob", Seq: 2}, {UserID: "bob", Seq: 4}, {UserID: "bob", Seq: 3}}})
			before := s.position().Since
			s.read("bob@4")
			s.resync()
			if frame, _ := s.nextSync(s.now, &s.ids); before != 0 || s.position().Since != 77 || frame.Since != 77 {
				s.Fatalf("since was %v, is %v, and %v was sent", before, s.position().Since, frame.Since)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, Position{Epoch: "e1", Cursors: map[string]uint64{"a": 5}}, 4)
			s.ask("full a:5")
			s.end(done)
			story(s)
		})
	}
}

func TestASyncOfVeryManyChannelsFitsAFrame(t *testing.T) {
	cursors := map[string]uint64{}
	for i := range protocol.MaxSyncCursors + 1 {
		cursors[fmt.Sprintf("%064d", i)] = 1 << 63
	}
	s := newScript(t, Position{Cursors: cursors}, 4)
	frame, _ := s.nextSync(s.now, &s.ids)
	data, err := protocol.AppendFrame(nil, frame)
	if err != nil || frame.Validate() != nil || len(data) > protocol.MaxFrameBytes {
		t.Fatalf("a sync of %d cursors and %d bytes: %v", len(frame.Cursors), len(data), err)
	}
}
