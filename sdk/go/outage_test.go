package dunlin

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol"
)

func eastMissing(asOf protocol.TS) protocol.SyncedFrame {
	return protocol.SyncedFrame{MissingRegions: []string{"east"}, AsOf: asOf}
}

// wait checks that no request is due now, and returns how long until one is.
func (s *script) wait() time.Duration {
	s.Helper()
	frame, wake := s.nextSync(s.now, &s.ids)
	if frame != nil || wake.IsZero() {
		s.Fatalf("asked %+v now, and will ask at %v", frame, wake)
	}
	return wake.Sub(s.now)
}

// askNow is ask with no time passing.
func (s *script) askNow(want string) {
	s.Helper()
	s.now = s.now.Add(-time.Minute)
	s.ask(want)
}

func TestFeedInACluster(t *testing.T) {
	for name, story := range map[string]func(s *script){
		"a missing region is asked for ever less often, with the same since": func(s *script) {
			var wait time.Duration
			for range 8 {
				s.end(eastMissing(200))
				wait = s.wait()
				s.ask("full a:5")
			}
			if wait < 3*time.Second || s.position().Since != 100 || !slices.Equal(s.outage.regions, []string{"east"}) {
				s.Fatalf("waited %v, since is %v, and %v is missing", wait, s.position().Since, s.outage.regions)
			}
			s.end(protocol.SyncedFrame{AsOf: 300})
			s.ask("")
			if s.position().Since != 300 || s.outage.lasts() {
				s.Fatalf("since is %v, and %v is missing", s.position().Since, s.outage.regions)
			}
		},
		"a channel whose cold file cannot be read waits as a missing region does": func(s *script) {
			failed := protocol.SyncedFrame{FailedChannels: []protocol.ChannelFailure{{ChannelID: "a"}}, AsOf: 200}
			s.end(failed)
			s.get(message("a", 7))
			s.askNow("partial a:5")
			s.end(failed)
			s.outage.retryAt = s.now.Add(90 * time.Second)
			s.ask("")
			if s.position().Since != 100 || len(s.outage.channels) != 1 {
				s.Fatalf("since is %v, and %v have failed", s.position().Since, s.outage.channels)
			}
			s.ask("full a:5")
			s.get(message("a", 6))
			s.end(protocol.SyncedFrame{AsOf: 300})
			s.read("a6 a7")
			if s.position().Since != 300 || s.outage.lasts() {
				s.Fatalf("since is %v, and %v have failed", s.position().Since, s.outage.channels)
			}
		},
		"a region that only one page names is missing": func(s *script) {
			s.end(protocol.SyncedFrame{HasMore: true, MissingRegions: []string{"east"}})
			s.ask("more")
			s.end(protocol.SyncedFrame{})
			s.ask("full a:5")
		},
		"a gap in a missing region waits, and one elsewhere does not": func(s *script) {
			s.get(membership(protocol.TypeMembersAdded, "b", 1), message("a", 7))
			s.end(eastMissing(200))
			s.askNow("partial a:5")
			s.end(eastMissing(201))
			s.get(message("a", 8))
			s.outage.retryAt = s.now.Add(90 * time.Second)
			s.ask("")
			s.get(message("b", 3))
			s.askNow("partial b:1")
			s.get(message("b", 2))
			s.end(protocol.SyncedFrame{})
			s.ask("full a:5 b:3")
			s.get(message("a", 6))
			s.read("b1 b2 b3 a6 a7 a8")
		},
		"a removal stays in doubt while its region is missing": func(s *script) {
			s.end(protocol.SyncedFrame{})
			s.get(membership(protocol.TypeMemberRemoved, "a", 6))
			s.ask("partial a:6")
			s.end(eastMissing(200))
			s.wait()
			s.read("a6")
			s.ask("full a:6")
			s.end(protocol.SyncedFrame{LostChannels: []string{"a"}})
			s.read("lost-a")
		},
		"an unknown channel is not taken to have come and gone": func(s *script) {
			s.get(message("b", 42))
			s.end(eastMissing(200))
			s.askNow("full a:5")
			s.end(eastMissing(201))
			s.wait()
			s.read("")
			s.ask("full a:5")
			s.end(found("b", 41, 42))
			s.get(message("b", 41))
			s.read("b41 b42")
		},
		"a page that comes twice is harmless": func(s *script) {
			page := protocol.SyncedFrame{Header: protocol.Header{ID: new(s.ids.last)}, HasMore: true, AsOf: 200}
			s.get(message("a", 6))
			s.end(page)
			s.ask("more")
			s.get(message("a", 6))
			s.synced(&page, s.now)
			s.ask("")
			s.end(protocol.SyncedFrame{AsOf: 200})
			s.end(protocol.SyncedFrame{AsOf: 200})
			s.read("a6")
			s.ask("")
		},
		"a second page under one id is not lost": func(s *script) {
			s.end(protocol.SyncedFrame{HasMore: true, AsOf: 200})
			s.end(protocol.SyncedFrame{HasMore: true, AsOf: 200, LostChannels: []string{"a"}})
			s.read("lost-a")
		},
		"a page of another core's sync starts the sync again": func(s *script) {
			s.end(protocol.SyncedFrame{HasMore: true, AsOf: 200})
			s.ask("more")
			s.end(protocol.SyncedFrame{AsOf: 201})
			if since := s.position().Since; since != 100 {
				s.Fatalf("since moved to %v", since)
			}
			s.ask("full a:5")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, Position{Epoch: "e1", Cursors: map[string]uint64{"a": 5}, Since: 100}, 16)
			s.ask("full a:5")
			story(s)
		})
	}
}

// A fresh device connects while a channel's region is missing. The channel has some
// events from before that and some from after.
func TestAFreshDeviceStartsAMissedChannelWhereItConnected(t *testing.T) {
	const connected = 1000 * clockSlack
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.Uint64Range(0, 5000).Draw(t, "before"), rapid.Uint64Range(0, 300).Draw(t, "after")
		head := max(before+after, 1)
		joined := rapid.Uint64Range(1, head).Draw(t, "joined")
		eventAt := func(seq uint64) protocol.Event {
			event := message("a", seq)
			if event.TS = connected + protocol.TS(seq); seq <= before {
				event.TS = protocol.TS(seq)
			}
			return event
		}
		options := Options{BufferBytes: rapid.IntRange(4, 400).Draw(t, "room") * updateOverhead}
		f, ids, now := newFeed(options), new(frameIDs), time.Now()
		f.ready(me, "e1")
		request, _ := f.nextSync(now, ids)
		f.synced(&protocol.SyncedFrame{Header: request.Header, AsOf: connected, MissingRegions: []string{"east"}}, now)
		if !f.started() {
			t.Fatal("a missing region keeps the device from starting")
		}
		if head > before && rapid.Bool().Draw(t, "the last event comes live") {
			f.event(eventAt(head), 0)
		}

		next, restartAt := max(before+1, joined), rapid.IntRange(0, 8).Draw(t, "restart")
		for round := 0; round <= restartAt || f.wantsSync(); round++ {
			if round == restartAt {
				options.Resume = f.position()
				f = newFeed(options)
				f.ready(me, "e1")
			}
			now = now.Add(time.Minute)
			if request, _ = f.nextSync(now, ids); request == nil {
				continue
			}
			page := &protocol.SyncedFrame{Header: request.Header, AsOf: 2 * connected}
			if cursor, known := request.Cursors["a"]; !known {
				page.NewChannels = []protocol.Channel{{ID: "a", JoinedSeq: joined, Seq: head, CreatedTS: eventAt(1).TS, TS: eventAt(head).TS}}
			} else if head-cursor > firstReach+reachGrowth*after || round > 1000 {
				t.Fatalf("round %d asks for %d events, to deliver %d", round, head-cursor, after)
			} else {
				for seq := cursor + 1; seq <= head; seq++ {
					f.event(eventAt(seq), 0)
				}
			}
			f.synced(page, now)
			for update := f.take(); update != nil; update, next = f.take(), next+1 {
				if seq := update.(Event).Seq; seq != next {
					t.Fatalf("seq %d was handed over, want %d", seq, next)
				}
			}
		}
		if position := f.position(); next != head+1 || position.Horizon != 0 || position.Cursors["a"] != head {
			t.Fatalf("ended before seq %d of %d, at %+v", next, head, position)
		}
	})
}
