package edge

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

func TestFramesReachTheCoreUnparsed(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		frames := []string{
			`{"type":"send","text":"héllo"}`,
			`{"type":"unheard of"}`,
			`{"type":`,
			"{\"text\":\"\xff\"}",
			strings.Repeat("[", 100_000),
			frameOfSize(protocol.MaxFrameBytes - 1),
		}
		for _, frame := range frames {
			c.send(frame)
			c.want(frame)
		}
		check(t, c.write("\n1\r\n\r\n  \n2\n3\n"))
		c.want("1", "2", "3")
	})
}

func TestAnOversizedFrameClosesTheConnection(t *testing.T) {
	over(t, everyVariant, func(_ *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		c.send(`"before"`)
		c.send(frameOfSize(protocol.MaxFrameBytes + 1))
		c.want(`"before"`)
		c.wantClose(protocol.CodeTooLarge)
		f.core.awaitNoSessions()
	})
}

func numbered(n, size int) string { return fmt.Sprintf(`"%0*d"`, size, n) }

func TestALargeDeliveryArrivesWhole(t *testing.T) {
	over(t, everyVariant, func(_ *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		frames := make([]string, 250)
		for i := range frames {
			frames[i] = numbered(i, 10_000)
		}
		f.core.deliver(strings.Join(frames, "\n"), f.core.sessionOf("alice").ID)
		c.want(frames...)
	})
}

func TestConcurrentDeliveriesKeepTheirOrder(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		const senders, perSender = 3, 300
		f.start()
		var clients []*client
		var few []relay.SessionID
		for _, user := range []string{"alice", "bob", "carol"} {
			clients, few = append(clients, f.signIn(user)), append(few, f.core.sessionOf(user).ID)
		}
		many := append(make([]relay.SessionID, 300), few...) // takes the other lane

		var sending sync.WaitGroup
		defer sending.Wait()
		for sender := range senders {
			sending.Go(func() {
				for n := range perSender {
					f.core.deliver(fmt.Sprintf("[%d,%d]", sender, n), [][]relay.SessionID{few, many}[n%2]...)
				}
			})
		}
		for _, c := range clients {
			var next [senders]int
			for range senders * perSender {
				got := decode[[2]int](t, c.next())
				if got[1] != next[got[0]] {
					t.Fatalf("got frame %d of sender %d, want %d", got[1], got[0], next[got[0]])
				}
				next[got[0]]++
			}
		}
	})
}

func TestALateDeliveryReachesNobodyElse(t *testing.T) {
	over(t, everyVariant, func(_ *testing.T, f *fixture) {
		alice := f.start().signIn("alice")
		gone := f.core.sessionOf("alice").ID
		alice.hangUp()
		f.core.awaitNoSessions()

		bob := f.signIn("bob")
		f.core.deliver(`"for alice"`, gone)
		bob.wantWorking()
	})
}

// flood delivers more than the kernel's buffers and the queue can hold together.
// It waits for bystander between deliveries, so that the writers keep up.
func flood(f *fixture, victim relay.SessionID, bystander *client) (frameSize int) {
	const size, count = 128 << 10, 160
	for n := range count {
		f.core.deliver(numbered(n, size), victim)
		bystander.wantWorking()
	}
	return size
}

func TestASlowReaderGetsAnUnbrokenPrefixAndTheReason(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		slow, bystander := f.start().signIn("alice"), f.signIn("bob")
		size := flood(f, f.core.sessionOf("alice").ID, bystander)

		n, frame := 0, slow.next()
		for frame == numbered(n, size) {
			n, frame = n+1, slow.next()
		}
		if n == 0 {
			t.Error("the close came before any delivery")
		}
		slow.wantCloseIn(frame, protocol.CodeSlowReader)
	})
}

func TestAClientThatNeverReadsIsCutOff(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		f.cfg.FlushTimeout, f.cfg.Linger = 50*time.Millisecond, 50*time.Millisecond
		f.start().signIn("alice")
		bystander := f.signIn("bob")
		flood(f, f.core.sessionOf("alice").ID, bystander)
		await(t, "alice's session to end", func() bool { return f.core.openCount() == 1 })
		bystander.wantWorking()
	})
}
