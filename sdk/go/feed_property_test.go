package dunlin

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol"
)

// world is a server, a wire and an app around one feed.
type world struct {
	logs map[string][]protocol.Event
	// joined gives joined_seq for the channels that the user is in.
	joined map[string]uint64
	// fanOut holds live events, which may reach the wire long after a replay has.
	fanOut []protocol.Event
	wire   []func()
	// request waits for the server, and replay is where its sync stands.
	request *protocol.SyncFrame
	replay  map[string]uint64
	// down says that the region of channel c does not answer.
	down bool
	asOf protocol.TS

	feed  *feed
	limit int
	ids   frameIDs
	now   time.Time
	// read is the last seq that the app was handed, and shown the channels it believes it is in.
	read  map[string]uint64
	shown map[string]bool
}

func (w *world) append(event protocol.Event) {
	id := event.ChannelID
	event.Seq = uint64(len(w.logs[id])) + 1
	w.logs[id] = append(w.logs[id], event)
	if event.Type == protocol.TypeMembersAdded {
		w.joined[id] = event.Seq
	}
	if w.joined[id] != 0 {
		w.fanOut = append(w.fanOut, event)
	}
	if event.Type == protocol.TypeMemberRemoved {
		delete(w.joined, id)
	}
}

func (w *world) send(event protocol.Event) {
	w.wire = append(w.wire, func() { w.feed.event(event, 0) })
}

func (w *world) push() {
	if len(w.fanOut) > 0 {
		w.send(w.fanOut[0])
		w.fanOut = w.fanOut[1:]
	}
}

func (w *world) receive() {
	if len(w.wire) > 0 {
		w.wire[0]()
		w.wire = w.wire[1:]
	}
}

func (w *world) ask(t *rapid.T) {
	w.now = w.now.Add(time.Minute)
	if frame, _ := w.feed.nextSync(w.now, &w.ids); frame != nil {
		if w.request != nil {
			t.Fatal("two syncs at once")
		}
		w.request = frame
	}
}

// serve answers with a page of up to three events of one channel.
func (w *world) serve() {
	request := w.request
	if request == nil {
		return
	}
	w.request = nil
	page := &protocol.SyncedFrame{Header: request.Header}
	if request.More && w.replay == nil {
		w.wire = append(w.wire, func() { w.feed.syncRefused(protocol.Errorf(protocol.CodeInvalidArgument, ""), w.now) })
		return
	}
	if w.down {
		page.MissingRegions = []string{"east"}
	}
	if !request.More {
		w.replay, w.asOf = maps.Clone(request.Cursors), w.asOf+1
		for _, id := range slices.Sorted(maps.Keys(w.joined)) {
			if _, known := request.Cursors[id]; !known && !request.Partial && (id != "c" || !w.down) {
				page.NewChannels = append(page.NewChannels, protocol.Channel{ID: id, JoinedSeq: w.joined[id], Seq: uint64(len(w.logs[id]))})
			}
		}
	}
	if w.down {
		delete(w.replay, "c")
	}
	if len(w.replay) > 0 {
		id := slices.Min(slices.Collect(maps.Keys(w.replay)))
		missed := w.logs[id][w.replay[id]:]
		if w.joined[id] == 0 {
			page.LostChannels, missed = []string{id}, nil
		}
		for _, event := range missed[:min(len(missed), 3)] {
			w.send(event)
			w.replay[id] = event.Seq
		}
		if len(missed) <= 3 {
			delete(w.replay, id)
		}
	}
	page.HasMore, page.AsOf = len(w.replay) > 0, w.asOf
	w.wire = append(w.wire, func() { w.feed.synced(page, w.now) })
}

func (w *world) reconnect() {
	w.fanOut, w.wire, w.request = nil, nil, nil
	w.feed.ready(me, "epoch")
}

// take checks the promise: seqs follow one another, and jump only when the user
// comes into a channel.
func (w *world) take(t *rapid.T) bool {
	update := w.feed.take()
	switch update := update.(type) {
	case Event:
		id := update.ChannelID
		if update.Seq <= w.read[id] || (w.shown[id] && update.Seq != w.read[id]+1) {
			t.Fatalf("%s%d was handed over after %s%d", id, update.Seq, id, w.read[id])
		}
		w.read[id], w.shown[id] = update.Seq, true
	case ChannelLost:
		delete(w.shown, update.ChannelID)
	}
	return update != nil
}

func TestFeedHandsOverEachEventOnceAndInOrder(t *testing.T) {
	channelID := rapid.SampledFrom([]string{"a", "b", "c"})
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			logs: map[string][]protocol.Event{}, joined: map[string]uint64{},
			read: map[string]uint64{}, shown: map[string]bool{},
			limit: rapid.IntRange(1, 8).Draw(t, "room") * updateOverhead,
		}
		w.feed = newFeed(Options{Resume: Position{Epoch: "epoch"}, BufferBytes: w.limit})
		w.reconnect()
		handed := map[string]map[uint64]bool{"a": {}, "b": {}, "c": {}}
		take := func(t *rapid.T) bool {
			took := w.take(t)
			for id, seq := range w.read {
				handed[id][seq] = true
			}
			return took
		}
		post := func(t *rapid.T) { w.append(message(channelID.Draw(t, "channel"), 0)) }
		move := func(t *rapid.T) {
			for range rapid.IntRange(1, 12).Draw(t, "steps") {
				switch rapid.IntRange(0, 6).Draw(t, "step") {
				case 0:
					post(t)
				case 1:
					w.push()
				case 2, 3:
					w.receive()
				case 4:
					w.ask(t)
				case 5:
					w.serve()
				case 6:
					take(t)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"move": move, "move on": move, "move further": move, "post": post,
			"join or leave": func(t *rapid.T) {
				id := channelID.Draw(t, "channel")
				event := membership(protocol.TypeMembersAdded, id, 0)
				if w.joined[id] != 0 {
					event.Type = protocol.TypeMemberRemoved
				} else if rapid.Bool().Draw(t, "among many") {
					event.UserIDs = nil
				}
				w.append(event)
			},
			"trouble": func(t *rapid.T) {
				switch rapid.IntRange(0, 6).Draw(t, "kind") {
				case 0:
					w.reconnect()
				case 1:
					w.fanOut = nil
					w.wire = append(w.wire, func() { w.feed.resync() })
				case 2:
					if w.request != nil {
						w.request = nil
						w.wire = append(w.wire, func() { w.feed.syncRefused(protocol.Errorf(protocol.CodeOverloaded, ""), w.now) })
					}
				case 3:
					w.feed = newFeed(Options{Resume: w.feed.position(), BufferBytes: w.limit})
					w.reconnect()
				case 4:
					w.down = !w.down
				case 5:
					w.replay = nil // the core that held the sync is gone
				case 6:
					if len(w.fanOut) > 1 { // a new owner repeats one event ahead of the one before
						w.send(w.fanOut[1])
					}
				}
			},
			"": func(t *rapid.T) {
				if held := w.feed.inbox.bytes + w.feed.earlyBytes; held > 3*w.limit {
					t.Fatalf("the feed holds %d bytes with a limit of %d", held, w.limit)
				}
			},
		})

		w.down = false
		for steps := 0; take(t) || len(w.fanOut)+len(w.wire) > 0 || w.request != nil || w.feed.wantsSync(); steps++ {
			if steps > 100_000 {
				t.Fatal("the feed never settles")
			}
			w.push()
			w.ask(t)
			w.serve()
			w.receive()
		}
		for id, log := range w.logs {
			if member := w.joined[id] != 0; w.shown[id] != member {
				t.Fatalf("%s: shown is %v, but member is %v", id, w.shown[id], member)
			}
			for seq := w.joined[id]; seq != 0 && seq <= uint64(len(log)); seq++ {
				if !handed[id][seq] {
					t.Fatalf("%s%d was never handed over; the user joined at %d", id, seq, w.joined[id])
				}
			}
		}
	})
}
