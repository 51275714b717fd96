package socket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

// link is a polled socket, its receiver, and the client at its other end.
type link struct {
	*Socket
	t      *testing.T
	client net.Conn
	name   string // the kernel's, for the server's end
	ended  chan struct{}
}

func (*link) Receive([]byte) {}
func (*link) MayWait() bool  { return false }
func (l *link) Ended()       { close(l.ended) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLink(t *testing.T) *link {
	poller, err := NewPoller(func(time.Duration) {})
	check(t, err)
	t.Cleanup(poller.Close)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	check(t, client.SetDeadline(time.Now().Add(patience)))
	accepted, err := Listener{listener}.Accept()
	check(t, err)
	check(t, accepted.(*conn).tcp().SetWriteBuffer(64<<10))
	l := &link{Socket: new(TakeOver(accepted, poller)), t: t, client: client, ended: make(chan struct{})}
	l.name, err = os.Readlink(fmt.Sprint("/proc/self/fd/", l.conn.fd))
	check(t, err)
	return l
}

func (l *link) serve(wantBare bool) {
	l.t.Helper()
	l.Serve(nil, l)
	if bare := l.conn.Conn == noConn; bare != wantBare {
		l.t.Fatalf("bare is %v", bare)
	}
	l.wantDescriptors(1)
}

func (l *link) wantDescriptors(want int) {
	l.t.Helper()
	paths, err := filepath.Glob("/proc/self/fd/*")
	check(l.t, err)
	count := 0
	for _, path := range paths {
		if name, _ := os.Readlink(path); name == l.name {
			count++
		}
	}
	if count != want {
		l.t.Fatalf("the socket has %d descriptors, want %d", count, want)
	}
}

func (l *link) wantEnd() {
	l.t.Helper()
	select {
	case <-l.ended:
	case <-time.After(patience):
		l.t.Fatal("the socket did not end")
	}
	l.wantDescriptors(0)
}

// overfill sends more than the kernel takes, and returns once a Drain has begun to write the rest.
func (l *link) overfill() (sent []byte, drained <-chan error) {
	sent = make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	if whole, err := l.Send(sent); whole || err != nil {
		l.t.Fatalf("Send = %v, %v", whole, err)
	}
	result := make(chan error, 1)
	go func() { result <- l.Drain(patience) }()
	for !l.hasWaiter() && len(result) == 0 {
		time.Sleep(time.Millisecond)
	}
	return sent, result
}

func (l *link) hasWaiter() bool {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	return l.conn.waiter != nil
}

// overStuckWrites runs test with a write that began to wait after the poller took the socket, and before.
func overStuckWrites(t *testing.T, test func(l *link, sent []byte, drained <-chan error)) {
	t.Run("bare", func(t *testing.T) {
		l := newLink(t)
		l.serve(true)
		sent, drained := l.overfill()
		test(l, sent, drained)
	})
	t.Run("stuck first", func(t *testing.T) {
		l := newLink(t)
		sent, drained := l.overfill()
		l.serve(false)
		test(l, sent, drained)
	})
}

func TestASlowReaderGetsEveryByteInOrder(t *testing.T) {
	overStuckWrites(t, func(l *link, sent []byte, drained <-chan error) {
		got := make([]byte, len(sent))
		_, err := io.ReadFull(l.client, got)
		check(l.t, errors.Join(err, <-drained))
		_, err = l.Send([]byte("last"))
		check(l.t, errors.Join(err, l.Drain(patience)))
		l.CloseWrite()
		rest, err := io.ReadAll(l.client)
		if check(l.t, err); !bytes.Equal(got, sent) || string(rest) != "last" {
			l.t.Errorf("the client read other bytes, and then %.20q", rest)
		}
		check(l.t, l.client.Close())
		l.wantEnd()
	})
}

func TestAbortEndsAStuckWrite(t *testing.T) {
	overStuckWrites(t, func(l *link, _ []byte, drained <-chan error) {
		l.Abort()
		l.wantEnd()
		if err := <-drained; err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			l.t.Errorf("Drain = %v", err)
		}
	})
}

func TestABareSocketGivesUpOnAClientThatReadsNothing(t *testing.T) {
	l := newLink(t)
	l.serve(true)
	_, err := l.Send(make([]byte, 1<<20))
	check(t, err)
	if err := l.Drain(time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Drain = %v", err)
	}
	check(t, l.client.Close())
	l.wantEnd()
}

func TestAnEndedSocketLeavesTheNextOwnerOfItsNumberAlone(t *testing.T) {
	old, next := newLink(t), newLink(t)
	old.serve(true)
	next.serve(true)
	old.Abort()
	old.wantEnd()
	old.conn.fd = next.conn.fd // as if the kernel had given the number out again

	if _, err := old.Send([]byte("leak")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Send = %v", err)
	}
	if _, err := old.conn.waitingWriter(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("waitingWriter = %v", err)
	}
	old.CloseWrite()
	_ = old.conn.Close()
	next.wantDescriptors(1)

	_, err := next.Send([]byte("own"))
	check(t, err)
	next.Abort()
	next.wantEnd()
	if got, err := io.ReadAll(next.client); string(got) != "own" || err != nil {
		t.Errorf("the other client read %q: %v", got, err)
	}
}
