package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func testSyncAfterAWeekAway(t *testing.T, s *server) {
	const channels = 800
	cursors, heads := make(map[string]uint64), make(map[string]uint64)
	for i := range channels {
		id := fmt.Sprintf("c%03d", i)
		s.create(protocol.KindPrivate, id, "alice", "bob")
		cursors[id], heads[id] = 1, 1
	}
	for id, count := range map[string]int{"c000": 1, "c400": 1500, "c799": 3} {
		s.member("bob").burst(id, count, func(i int) string { return strings.Repeat("x", 900) + numbered(i) })
		heads[id] += uint64(count)
	}
	s.member("bob").burst("c401", 20, func(int) string { return strings.Repeat("\t", protocol.MaxTextChars) })
	heads["c401"] += 20
	s.create(protocol.KindPrivate, "new", "alice")
	must(s.backend().RemoveMember(bounded(t), "c007", "alice"))(t)
	cursors["never-existed"], heads["never-existed"] = 5, 5
	s.stepClock(7 * 24 * time.Hour)

	events, pages := s.member("alice").dial().sync(protocol.SyncFrame{Cursors: cursors})
	for _, event := range events {
		if cursors[event.ChannelID]++; event.Seq != cursors[event.ChannelID] {
			t.Fatalf("in %s, got seq %d for %d", event.ChannelID, event.Seq, cursors[event.ChannelID])
		}
	}
	var found, lost []string
	for _, page := range pages {
		lost = append(lost, page.LostChannels...)
		for _, channel := range page.NewChannels {
			found = append(found, channel.ID)
		}
	}
	if !maps.Equal(cursors, heads) || len(pages) < 4 {
		t.Errorf("%d events in %d pages did not reach every head", len(events), len(pages))
	}
	if !slices.Equal(found, []string{"new"}) || !slices.Equal(lost, []string{"c007", "never-existed"}) {
		t.Errorf("new channels %q, lost %q", found, lost)
	}
	if listed := collect(t, s.member("alice").Channels(bounded(t))); len(listed) != channels || listed[0].ID != "new" || listed[1].ID != "c401" {
		t.Errorf("%d channels listed, starting %s, %s", len(listed), listed[0].ID, listed[1].ID)
	}
}

func testSyncSkipsToTheHeadOfABusyChannel(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	s.create(protocol.KindPrivate, "other", "alice")
	s.member("alice").burst("c", 20, numbered)
	d := s.member("alice").dial()

	events, pages := d.sync(protocol.SyncFrame{Cursors: map[string]uint64{"c": 4}, MaxPerChannel: 2, Partial: true})
	if len(events) != 3 || events[0].Reason != protocol.TruncatedSkipped || events[0].FromSeq != 5 || events[0].Seq != 19 || events[2].Seq != 21 {
		t.Errorf("events = %+v", events)
	}
	if pages[0].NewChannels != nil {
		t.Errorf("a partial sync reported %+v", pages[0].NewChannels)
	}
	if events, _ = d.sync(protocol.SyncFrame{Cursors: map[string]uint64{"c": 19}, MaxPerChannel: 2}); len(events) != 2 {
		t.Errorf("with nothing to skip, events = %+v", events)
	}
	d.writef(`{"type":"sync","more":true}`)
	d.expectError(protocol.CodeInvalidArgument)
}

func testReceiptsReachOthersLiveAndBySync(t *testing.T, s *server) {
	s.create(protocol.KindDM, "dm", "alice", "bob")
	s.member("alice").burst("dm", 3, numbered)
	alice, bob := s.member("alice").dial(), s.member("bob").dial()
	want := []protocol.Receipt{
		{ChannelID: "dm", Seq: 2, Status: protocol.StatusRead, UserID: "bob"},
		{ChannelID: "dm", Seq: 4, Status: protocol.StatusDelivered, UserID: "bob"},
	}
	s.stepClock(time.Hour)
	_, before := alice.sync(protocol.SyncFrame{})
	for _, receipt := range want {
		bob.writef(`{"type":"receipt","channel_id":"dm","seq":%d,"status":%q}`, receipt.Seq, receipt.Status)
		if got := decode[protocol.Receipt](t, alice.expect(protocol.TypeReceipt)); got != receipt {
			t.Errorf("got %+v, want %+v", got, receipt)
		}
		bob.expect(protocol.TypeReceipt)
	}
	bob.writef(`{"type":"receipt","id":1,"channel_id":"dm","seq":1,"status":"read"}`)
	if ack := bob.ack(); ack.Seq != 2 {
		t.Errorf("a receipt below the cursor gave %s", ack.line)
	}
	alice.expectNothing("dm")

	s.stepClock(time.Hour)
	s.restart()
	alice = s.member("alice").dial()
	_, after := alice.sync(protocol.SyncFrame{Cursors: map[string]uint64{"dm": 4}, Since: before[0].AsOf})
	if !slices.Equal(after[0].Receipts, want) {
		t.Errorf("receipts = %+v, want %+v", after[0].Receipts, want)
	}
	if _, again := alice.sync(protocol.SyncFrame{Cursors: map[string]uint64{"dm": 4}, Since: after[0].AsOf}); again[0].Receipts != nil {
		t.Errorf("receipts that did not move: %+v", again[0].Receipts)
	}
}
