package link

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// bench joins an outbox to an inbox, with the test as the network.
type bench struct {
	out     outbox
	in      inbox
	arrived []*wire.Frame
}

func newBench(window int) *bench {
	b := &bench{out: outbox{window: window, limit: defaultQueueBytes}}
	b.in.visit = func(_ wire.Kind, body []byte) error {
		frame := new(wire.Frame)
		b.arrived = append(b.arrived, frame)
		return frame.UnmarshalVT(body)
	}
	return b
}

func (b *bench) push(route Route, number uint64, size int) bool {
	return b.out.push(route, wire.Kind_KIND_FRAME, &wire.Frame{Session: route.Stream, Number: number, Frame: make([]byte, size)})
}

func (b *bench) write() error { return readAll(&b.in, bytes.NewReader(b.out.appendNext(nil))) }

func (b *bench) acknowledge() error {
	return b.out.acknowledge(&wire.Pulse{ExpressHandled: b.in.expressHandled, BulkHandled: b.in.bulkHandled, BulkReceived: b.in.bulkReceived})
}

func (b *bench) finish() error {
	for b.out.express.held.Len()+b.out.bulk.held.Len() > 0 {
		if err := errors.Join(b.write(), b.acknowledge()); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) numbers() (numbers []uint64) {
	for _, frame := range b.arrived {
		numbers = append(numbers, frame.Number)
	}
	return numbers
}

func readAll(in *inbox, r io.Reader) error {
	for {
		if err := in.readFrom(r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestSmallMessagePassesABurstButNotItsOwnStream(t *testing.T) {
	const large, direct = 1, 2
	b := newBench(1500)
	for number := range uint64(3) {
		b.push(Route{Stream: large, Bulk: true}, number, 1000)
	}
	b.push(Route{Stream: large}, 3, 10)
	if err := errors.Join(b.write(), b.write()); err != nil || !slices.Equal(b.numbers(), []uint64{0}) {
		t.Fatalf("without credit, %v arrived (%v)", b.numbers(), err)
	}
	b.push(Route{Stream: direct}, 4, 10)
	if err := b.finish(); err != nil || !slices.Equal(b.numbers(), []uint64{0, 4, 1, 2, 3}) {
		t.Errorf("%v arrived (%v)", b.numbers(), err)
	}
}

func TestEveryMessageArrivesOnceAndStreamsKeepOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(rapid.IntRange(64, 1<<16).Draw(t, "window"))
		var sent [4]uint64
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				route := Route{Stream: rapid.Uint64Range(0, 3).Draw(t, "stream"), Bulk: rapid.Bool().Draw(t, "bulk")}
				b.push(route, sent[route.Stream], rapid.SampledFrom([]int{0, 100, maxExpressBytes}).Draw(t, "size"))
				sent[route.Stream]++
			},
			"write":       func(*rapid.T) { check(b.write()) },
			"acknowledge": func(*rapid.T) { check(b.acknowledge()) },
		})
		check(b.finish())
		var next [4]uint64
		for _, frame := range b.arrived {
			if frame.Number != next[frame.Session] {
				t.Fatalf("stream %d got %d, want %d", frame.Session, frame.Number, next[frame.Session])
			}
			next[frame.Session]++
		}
		if next != sent || len(b.out.inBulk) > 0 {
			t.Fatalf("sent %v, got %v, with %d streams still marked", sent, next, len(b.out.inBulk))
		}
	})
}

func TestOutboxRefusesOverflowAndFalseAcknowledgement(t *testing.T) {
	b := newBench(100)
	b.out.limit = 1000
	if !b.push(Route{}, 0, 600) || b.push(Route{Bulk: true}, 1, 600) {
		t.Error("the bound does not hold")
	}
	for _, pulse := range []*wire.Pulse{{ExpressHandled: 1}, {BulkHandled: 1}, {BulkReceived: 1}} {
		if b.out.acknowledge(pulse) == nil {
			t.Errorf("accepted %v, though nothing was written", pulse)
		}
	}
}

// FuzzReader holds that no input panics, and that how it is cut into reads changes nothing.
func FuzzReader(f *testing.F) {
	b := newBench(40)
	b.push(Route{Stream: 1, Bulk: true}, 1, 10)
	b.push(Route{Stream: 1}, 2, 30)
	b.push(Route{Stream: 2}, 3, 5)
	pulse := &wire.Pulse{BulkReceived: 9, Probe: 1, Echo: 1}
	reply := &wire.Reply{Id: 1, Failure: &wire.Failure{Code: "x"}}
	f.Add(b.out.appendNext(nil))
	f.Add(appendMessage(nil, wire.Kind_KIND_PULSE, pulse, pulse.SizeVT()))
	f.Add(appendMessage(nil, wire.Kind_KIND_REPLY, reply, reply.SizeVT()))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 3})
	f.Fuzz(func(t *testing.T, input []byte) {
		read := func(r io.Reader) (seen []byte, failed bool) {
			conn := newConn(Config{}.WithDefaults(), nil, nil, Peer{})
			receiver := answering{Receiver: ignore{}, conn: conn, handle: func(r *Request) { r.Reply(r.Body, nil) }}
			in := inbox{visit: func(kind wire.Kind, body []byte) error {
				seen = append(appendHeader(seen, kind, len(body)), body...)
				return conn.dispatch(receiver, kind, body)
			}}
			failed = readAll(&in, r) != nil
			return seen, failed
		}
		whole, wholeFailed := read(bytes.NewReader(input))
		bytewise, bytewiseFailed := read(iotest.OneByteReader(bytes.NewReader(input)))
		if !bytes.Equal(whole, bytewise) || wholeFailed != bytewiseFailed {
			t.Errorf("read whole: %x, %t; by the byte: %x, %t", whole, wholeFailed, bytewise, bytewiseFailed)
		}
		_, _ = readHello(bytes.NewReader(input))
	})
}
