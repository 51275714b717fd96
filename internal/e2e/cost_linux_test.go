package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/internal/socketcalls"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	costText = "what does this cost?"
	// Under the race detector each sync.Pool drops a quarter of what it is given, so the total of
	// allocations is too loose a bound. One for each delivery shows as a single place with far more.
	mostFromOnePlace = 0.6
)

// cost is what the whole process has spent.
type cost struct{ allocations, reads, writes float64 }

func spent() cost {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return cost{float64(memory.Mallocs), float64(socketcalls.Reads.Load()), float64(socketcalls.Writes.Load())}
}

// costAudience is a channel's members, who read their bare sockets so as to allocate nothing.
type costAudience struct {
	t       *testing.T
	sockets []net.Conn
	buffer  []byte
}

func (a *costAudience) join(u *user) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		a.sockets = append(a.sockets, socket)
		return socket, socket.SetReadDeadline(time.Now().Add(patience))
	}
	u.dialWith(&websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}}})
}

// receive returns once each member has had count more messages.
func (a *costAudience) receive(count int) {
	for _, socket := range a.sockets {
		for filled := 0; bytes.Count(a.buffer[:filled], []byte(costText)) < count; {
			n, err := socket.Read(a.buffer[filled:])
			if err != nil {
				a.t.Fatal(err)
			}
			filled += n
		}
	}
}

// wantCost fails if a delivery costs more than the limit, over a load of this many messages.
func (a *costAudience) wantCost(name string, messages int, limit cost, load func()) {
	load() // fills the pools and grows the queues
	var before, after cost
	most, where := busiestAllocator(func() {
		before = spent()
		load()
		after = spent()
	})
	deliveries := float64(messages * len(a.sockets))
	if share := float64(most) / deliveries; share > mostFromOnePlace {
		a.t.Errorf("%s, a delivery makes %.2f allocations in %s", name, share, where)
	}
	if after.writes-before.writes < float64(len(a.sockets)) || after.reads == before.reads || most == 0 {
		a.t.Fatal("the server's system calls or allocations are not being counted")
	}
	got := cost{(after.allocations - before.allocations) / deliveries, (after.reads - before.reads) / deliveries, (after.writes - before.writes) / deliveries}
	a.t.Logf("%s, a delivery costs %+.3v", name, got)
	if got.allocations > limit.allocations || got.reads > limit.reads || got.writes > limit.writes {
		a.t.Errorf("that is over %+v", limit)
	}
}

// busiestAllocator returns how often the call stack that allocated most during do did so.
func busiestAllocator(do func()) (most int64, where string) {
	counts := make(map[runtime.StackRecord]int64)
	tally := func(sign int64) {
		runtime.GC() // publishes the profile
		var records []runtime.MemProfileRecord
		n, complete := runtime.MemProfile(nil, true)
		for ; !complete; n, complete = runtime.MemProfile(records, true) {
			records = make([]runtime.MemProfileRecord, 2*n)
		}
		for _, record := range records[:n] {
			counts[runtime.StackRecord{Stack0: record.Stack0}] += sign * record.AllocObjects
		}
	}
	tally(-1)
	func() {
		defer func(usual int) { runtime.MemProfileRate = usual }(runtime.MemProfileRate)
		runtime.MemProfileRate = 1
		do()
	}()
	tally(1)
	for stack, count := range counts {
		if count > most {
			most, where = count, outsideRuntime(stack)
		}
	}
	return most, where
}

func outsideRuntime(stack runtime.StackRecord) string {
	for frames := runtime.CallersFrames(stack.Stack()); ; {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line)
		}
	}
}

// It counts for the whole process, so it is not parallel. What is spent once for a message, by
// the server or the sender, is spread over the members. No limit depends on how goroutines take turns.
func TestADeliveryCostsNoAllocationAndABurstSharesItsWrites(t *testing.T) {
	const members, singles, burst = 300, 10, 100
	e := newLoneServer(t, embed).deployment.(*embedded)
	users := []string{"sender"}
	for i := range members {
		users = append(users, fmt.Sprint("member-", i))
	}
	e.create(protocol.KindPrivate, "crowd", users...)
	audience := &costAudience{t: t, buffer: make([]byte, 1<<20)}
	for _, id := range users[1:] {
		audience.join(e.member(id))
	}
	sender := e.member("sender").dial()
	send := fmt.Sprintf(`{"type":"send","channel_id":"crowd","text":%q}`+"\n", costText)

	audience.wantCost("one at a time", singles, cost{allocations: 3, reads: 0.5, writes: 1.5}, func() {
		for range singles {
			sender.writef("%s", send)
			sender.ack()
			audience.receive(1)
		}
	})

	audience.wantCost("in a burst", burst, cost{allocations: 0.5, reads: 0.1, writes: 0.1}, func() {
		// The disk waits until the pong shows that the core has every send. They then share a
		// commit or two, and so as few writes to each member, however prompt the writers are.
		release := holdDisk(e)
		defer release()
		sender.early = nil
		sender.writef(`%s{"type":"ping"}`, strings.Repeat(send, burst))
		for sender.read().Type != protocol.TypePong {
			continue // an echo from before
		}
		release()
		for range burst {
			sender.ack()
		}
		audience.receive(burst)
	})
}

func holdDisk(e *embedded) (release func()) {
	released := make(chan struct{})
	wait := errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			<-released
		}
		return nil
	})
	e.fault.Store(&wait)
	return sync.OnceFunc(func() {
		e.fault.Store(nil)
		close(released)
	})
}
