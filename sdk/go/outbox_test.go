package dunlin

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol"
)

func pendingOf(channelID, key, asUser string) *Pending {
	return &Pending{request: protocol.SendRequest{ChannelID: channelID, IdempotencyKey: key, AsUser: asUser}}
}

// wire drives an outbox by hand.
type wire struct {
	*testing.T
	*outbox
	ids    frameIDs
	now    time.Time
	lastID map[string]int64
}

// expect checks what is due, each frame written as key or key<after_key.
func (w *wire) expect(want string) {
	w.Helper()
	var got []string
	frames, _ := w.due(w.now, &w.ids)
	for _, frame := range frames {
		w.lastID[frame.IdempotencyKey] = *frame.ID
		got = append(got, strings.TrimSuffix(frame.IdempotencyKey+"<"+frame.AfterKey, "<"))
	}
	if got := strings.Join(got, " "); got != want {
		w.Fatalf("wrote %q, want %q", got, want)
	}
}

func (w *wire) ack(key string) { w.answered(w.lastID[key], nil, w.now) }

func (w *wire) refuse(key string, code protocol.Code) {
	w.answered(w.lastID[key], protocol.Errorf(code, ""), w.now)
}

func TestOutbox(t *testing.T) {
	for name, story := range map[string]func(w *wire){
		"a reconnection sends again what had no ack": func(w *wire) {
			w.ack("1")
			w.rewind()
			w.expect("2 3<2")
		},
		"a refusal waits for the delay and for every answer, then starts gently": func(w *wire) {
			w.refuse("1", protocol.CodeRateLimited)
			w.refuse("2", protocol.CodeOutOfOrder)
			w.refuse("3", protocol.CodeOutOfOrder)
			w.now = w.now.Add(time.Second - 1)
			w.expect("")
			w.now = w.now.Add(1)
			w.expect("1")
			w.ack("1")
			w.expect("2 3<2")
		},
		"a send that fails for good is left out of the chain": func(w *wire) {
			w.refuse("2", protocol.CodeTooLarge)
			w.rewind()
			w.expect("1 3<1")
		},
		"a refusal holds up only its own channel": func(w *wire) {
			w.refuse("1", protocol.CodeOverloaded)
			w.add(pendingOf("a", "4", ""))
			w.add(pendingOf("b", "5", ""))
			w.expect("5")
		},
		"a send as another user waits for those before it": func(w *wire) {
			w.add(pendingOf("a", "4", "bob"))
			w.ack("1")
			w.ack("2")
			w.expect("")
			w.ack("3")
			w.expect("4")
		},
		"the window and the outbox are bounded": func(w *wire) {
			for !w.full() {
				w.add(pendingOf("b", fmt.Sprint("b", w.count), ""))
			}
			if w.due(w.now, &w.ids); len(w.flying) != windowMessages || w.count != 1000 {
				w.Fatalf("%d in flight of %d", len(w.flying), w.count)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := &wire{T: t, outbox: newOutbox(1000), lastID: map[string]int64{}}
			for _, key := range []string{"1", "2", "3"} {
				w.add(pendingOf("a", key, ""))
			}
			w.expect("1 2<1 3<2")
			story(w)
		})
	}
}

// sequencer is the server's side of sending.
type sequencer struct {
	stored map[string][]string // keys, by channel
	author map[string]string   // by key
}

// store applies the rules of idempotency_key and after_key.
func (s *sequencer) store(frame *protocol.SendFrame) *protocol.Error {
	stored := s.stored[frame.ChannelID]
	switch {
	case strings.HasPrefix(frame.IdempotencyKey, "bad"):
		return protocol.Errorf(protocol.CodeForbidden, "")
	case slices.Contains(stored, frame.IdempotencyKey):
		return nil
	case frame.AfterKey != "" && (!slices.Contains(stored, frame.AfterKey) || s.author[frame.AfterKey] != frame.AsUser):
		return protocol.Errorf(protocol.CodeOutOfOrder, "")
	}
	s.stored[frame.ChannelID] = append(stored, frame.IdempotencyKey)
	s.author[frame.IdempotencyKey] = frame.AsUser
	return nil
}

func TestOutboxStoresEachSendOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			box    = newOutbox(1000)
			server = sequencer{stored: map[string][]string{}, author: map[string]string{}}
			want   = map[string][]string{}
			ended  = map[*Pending]bool{}
			added  int
			ids    frameIDs
			now    time.Time
			// up and down are the two directions; stray frames outlived their connection.
			up, stray []*protocol.SendFrame
			down      []func()
		)
		write := func(*rapid.T) {
			now = now.Add(300 * time.Millisecond)
			frames, _ := box.due(now, &ids)
			up = append(up, frames...)
		}
		serve := func(decide func(*protocol.SendFrame) *protocol.Error) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(up) == 0 {
					return
				}
				id, refusal := *up[0].ID, decide(up[0])
				up, down = up[1:], append(down, func() {
					if send := box.answered(id, refusal, now); send != nil {
						if ended[send] || (refusal == nil) != slices.Contains(server.stored[send.request.ChannelID], send.Key()) {
							t.Fatalf("%s ended twice, or with the wrong outcome: %v", send.Key(), refusal)
						}
						ended[send] = true
					}
				})
			}
		}
		answer := func(*rapid.T) {
			if len(down) > 0 {
				down[0]()
				down = down[1:]
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for range rapid.IntRange(1, 4).Draw(t, "count") {
					added++
					id := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "channel")
					key := fmt.Sprint(rapid.SampledFrom([]string{"ok", "fine", "good", "bad"}).Draw(t, "fate"), added)
					box.add(pendingOf(id, key, rapid.SampledFrom([]string{"", "", "", "bob"}).Draw(t, "as")))
					if !strings.HasPrefix(key, "bad") {
						want[id] = append(want[id], key)
					}
				}
			},
			"write": write, "store": serve(server.store), "answer": answer,
			"refuse": serve(func(*protocol.SendFrame) *protocol.Error { return protocol.Errorf(protocol.CodeOverloaded, "") }),
			"store but fail": serve(func(frame *protocol.SendFrame) *protocol.Error {
				_ = server.store(frame)
				return protocol.Errorf(protocol.CodeUnavailable, "")
			}),
			"reconnect": func(*rapid.T) {
				stray, up, down = append(stray, up...), nil, nil
				box.rewind()
			},
			"store a stray frame": func(t *rapid.T) {
				if len(stray) > 0 {
					_ = server.store(rapid.SampledFrom(stray).Draw(t, "frame"))
				}
			},
		})
		for steps := 0; box.count > 0; steps++ {
			if steps > 100_000 {
				t.Fatal("the outbox never empties")
			}
			write(t)
			serve(server.store)(t)
			answer(t)
		}
		for _, id := range []string{"a", "b"} {
			if !slices.Equal(server.stored[id], want[id]) {
				t.Fatalf("%s holds %v, want %v", id, server.stored[id], want[id])
			}
		}
		if len(ended) != added || len(box.lanes)+len(box.rota)+len(box.flying) > 0 {
			t.Fatalf("%d of %d sends ended, leaving %+v", len(ended), added, box)
		}
	})
}

func TestReceiptsMergeAndOutlastRefusalsAndReconnections(t *testing.T) {
	var (
		box = newReceiptBox()
		ids frameIDs
		now time.Time
	)
	mark := func(seq uint64) { box.add(protocol.Receipt{ChannelID: "a", Seq: seq, Status: protocol.StatusRead}) }
	expect := func(want ...uint64) {
		t.Helper()
		var got []uint64
		frames, _ := box.due(now, &ids)
		for _, frame := range frames {
			got = append(got, frame.Seq)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("wrote %v, want %v", got, want)
		}
	}
	mark(3)
	mark(2)
	expect(3)
	mark(4)
	mark(5)
	expect()
	box.answered(ids.last, nil, now)
	expect(5)
	box.rewind()
	expect(5)
	box.answered(ids.last, protocol.Errorf(protocol.CodeRateLimited, ""), now)
	expect()
	now = now.Add(time.Second)
	expect(5)
	if box.answered(ids.last, nil, now); len(box.waiting) != 0 {
		t.Fatal("an acknowledged receipt still waits")
	}
}
