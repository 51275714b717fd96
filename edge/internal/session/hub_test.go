package session

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// bench is a hub of live sessions and no writers, so a test takes each turn itself.
type bench struct {
	*Hub
	ids     []relay.SessionID
	written []relay.SessionID // to whom, in order
	batch   Batch
	jobs    []job
}

type recorder struct {
	Transport
	bench *bench
	id    relay.SessionID
}

func (r *recorder) Write(*Batch) (bool, error) {
	r.bench.written = append(r.bench.written, r.id)
	return true, nil
}

func newBench(t *testing.T, sessions int) *bench {
	b := &bench{Hub: &Hub{cfg: Config{HelloTimeout: time.Hour, FlushTimeout: time.Hour}}}
	b.closing = t.Context()
	b.table.slots.Store(new([]slot))
	for range sessions {
		transport := &recorder{bench: b}
		s := b.Accept(transport, nil)
		t.Cleanup(func() { s.timer.Stop() })
		s.state, transport.id = live, s.id
		b.ids = append(b.ids, s.id)
	}
	return b
}

func (b *bench) send(frames string, to ...relay.SessionID) {
	b.Deliver([]relay.Delivery{{Sessions: to, Frames: []byte(frames)}})
}

func (b *bench) turn() (worked bool) {
	b.jobs = b.backlog.nextTurn(b.jobs[:0])
	for _, job := range b.jobs {
		job.session.write(job.lane, &b.batch)
	}
	return len(b.jobs) > 0
}

func (b *bench) writeAll() {
	for more := true; more; {
		more = b.turn()
	}
}

func TestABurstCostsOneWriteASession(t *testing.T) {
	b := newBench(t, 1000)
	for range 200 {
		b.send("event\n", b.ids...)
	}
	if b.writeAll(); !slices.Equal(b.written, b.ids) {
		t.Errorf("%d writes, want one to each of %d sessions, in order", len(b.written), len(b.ids))
	}
}

func TestADMOvertakesALargeChannel(t *testing.T) {
	b := newBench(t, 1000)
	b.send("event\n", b.ids...)
	last := b.ids[len(b.ids)-1]
	b.send("dm\n", last)
	if b.writeAll(); b.written[0] != last || len(b.written) != len(b.ids) {
		t.Errorf("the DM was write %d of %d", slices.Index(b.written, last)+1, len(b.written))
	}
}

func TestDMsDoNotStarveALargeChannel(t *testing.T) {
	b := newBench(t, 400)
	chatty, members := b.ids[:100], b.ids[100:]
	b.send("event\n", members...)
	for range len(members) / bulkPerTurn {
		b.send("dm\n", chatty...)
		b.turn()
	}
	if !slices.Contains(b.written, members[len(members)-1]) {
		t.Error("the last member is still waiting")
	}
}

func TestTheCapCountsWhatIsBeingWritten(t *testing.T) {
	b := newBench(t, 1)
	s := b.table.get(b.ids[0])
	frame := strings.Repeat("x", maxBatchBytes-1) + "\n"
	for range protocol.MaxQueueBytes / len(frame) {
		b.send(frame, s.id)
	}
	if s.startWrite(expressLane, &b.batch); s.state != live {
		t.Fatal("closed with the queue just full")
	}
	b.send("\n", s.id)
	b.send("after the gap\n", s.id)

	var rest Batch
	s.frames.moveTo(&rest)
	if got := string(slices.Concat(rest.Runs...)); strings.Count(got, "\n") != 1 || !strings.Contains(got, string(protocol.CodeSlowReader)) {
		t.Errorf("queued after overflow: %.100q, want only the close frame", got)
	}
}

func TestBatchesAndTheirPartsEndOnFrameBoundaries(t *testing.T) {
	frame := func(size int) string { return strings.Repeat("x", size-1) + "\n" }
	const half = maxBatchBytes / 2
	for _, tt := range []struct {
		name string
		runs []string
		want []int
	}{
		{"all that fits", []string{frame(half), frame(half)}, []int{maxBatchBytes}},
		{"between runs", []string{frame(half), frame(half + 1)}, []int{half, half + 1}},
		{"inside a run", []string{frame(half), frame(10) + frame(half), frame(5)}, []int{half + 10, half + 5}},
		{"an outsize frame goes alone", []string{frame(5), frame(maxBatchBytes+1) + frame(7)}, []int{5, maxBatchBytes + 1, 7}},
		{"an outsize frame ends its run", []string{frame(maxBatchBytes + 1), frame(7)}, []int{maxBatchBytes + 1, 7}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var q frameQueue
			var long Batch
			for _, run := range tt.runs {
				q.push([]byte(run))
				long.Runs = append(long.Runs, []byte(run))
			}
			var sizes []int
			var all []byte
			for q.size > 0 {
				var batch Batch
				q.moveTo(&batch)
				sizes, all = append(sizes, batch.RunBytes), append(all, slices.Concat(batch.Runs...)...)
			}
			if !slices.Equal(sizes, tt.want) || string(all) != strings.Join(tt.runs, "") {
				t.Errorf("batches of %v bytes, want %v with the same content", sizes, tt.want)
			}
			var parts []int
			var out buffer.Buffer
			long.MoveFrames(&out, maxBatchBytes, func(_ *buffer.Buffer, size int) { parts = append(parts, size) })
			if !slices.Equal(parts, tt.want) || !slices.Equal(out.B, all) {
				t.Errorf("parts of %v bytes, want %v with the same content", parts, tt.want)
			}
		})
	}
}

func TestAnIDIsNeverReused(t *testing.T) {
	table := &newBench(t, 0).table
	first, second, third := new(Session), new(Session), new(Session)
	table.add(first)
	table.remove(first)
	table.add(second)
	if second.id&slotMask != first.id&slotMask || table.get(first.id) != nil || table.get(second.id) != second {
		t.Errorf("ids %x then %x: want the same slot under a new id", first.id, second.id)
	}

	second.id |= math.MaxUint64 &^ slotMask
	table.remove(second)
	if table.add(third); third.id&slotMask == second.id&slotMask {
		t.Error("a slot was used again after its last generation")
	}
	if table.get(0) != nil || table.get(math.MaxUint64) != nil {
		t.Error("found a session under an id that was never given out")
	}
}
