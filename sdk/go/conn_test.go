package dunlin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestAReconnectionLosesAndDoublesNothing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fakeServer, transport dunlin.Transport) {
		conn, old := f.connect(dunlin.Options{Transport: transport})
		old.messages(6, 6)
		f.wantEvents(conn, 6, 6)
		first := must(conn.Enqueue(text("first")))
		old.send()
		old.drop()

		p := f.accept()
		second := must(conn.Enqueue(text(strings.Repeat("\x01", protocol.MaxTextChars))))
		if err := conn.MarkRead("a", 6); err != nil {
			t.Fatal(err)
		}
		p.ready("e1", time.Hour)
		sync, again, later := p.sync(), p.send(), p.send()
		if sync.Cursors["a"] != 6 || again.IdempotencyKey != first.Key() || later.AfterKey != first.Key() {
			t.Fatalf("after reconnecting: %+v, %+v and after_key %q", sync, again, later.AfterKey)
		}
		p.ack(expect[protocol.ReceiptFrame](p, protocol.TypeReceipt).ID, 0)
		p.ack(again.ID, 7)
		p.ack(later.ID, 9)
		p.messages(9, 9)
		p.messages(7, 9)
		p.synced(sync, protocol.SyncedFrame{})
		p.messages(10, 10)

		f.wantEvents(conn, 7, 10)
		if err := conn.Flush(f.ctx); err != nil || must(first.Wait(f.ctx)).Seq != 7 || must(second.Wait(f.ctx)).Seq != 9 {
			t.Errorf("the sends did not end with their acks: %v", err)
		}
		if status := conn.Status(); status.Transport != transport || status.Connects != 2 {
			t.Errorf("status = %+v", status)
		}
	})
}

func TestASilentServerIsLeft(t *testing.T) {
	onEachTransport(t, func(_ *testing.T, f *fakeServer, transport dunlin.Transport) {
		_, silent := f.connect(dunlin.Options{Transport: transport, KeepAlive: time.Millisecond, Patience: time.Second})
		expect[protocol.Header](silent, protocol.TypePing)
		f.accept()
	})
}

func TestAnAppThatDoesNotReadStillSendsAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{Transport: dunlin.WebSocket, BufferBytes: 20_000})
	p.messages(6, 100)
	f.roundTrip(conn, p)
	if cursor := conn.Position().Cursors["a"]; cursor != 5 {
		t.Fatalf("the position is %d before anything was read", cursor)
	}
	f.wantEvents(conn, 6, 60)
	sync := p.sync()
	if cursor := sync.Cursors["a"]; !sync.Partial || cursor >= 100 {
		t.Fatalf("the buffer kept everything: %+v", sync)
	}
	p.messages(sync.Cursors["a"]+1, 100)
	f.wantEvents(conn, 61, 100)
}

func TestFramesOfANewerServer(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{Transport: dunlin.WebSocket})
	for _, frame := range []string{
		`{"type":"typing","channel_id":"a","user_id":"bob"}`,
		`{"type":"poll","channel_id":"a","seq":6,"count":{"yes":1}}`,
		`{"seq":7,"channel_id":"a","type":"message","mood":"fine"}`,
	} {
		must(io.WriteString(p.stream, frame)) // a WebSocket message needs no last newline
	}
	f.wantEvents(conn, 6, 7)
}

func TestANewEpochResets(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn := f.start(dunlin.Config{}, dunlin.Options{Resume: dunlin.Position{Epoch: "old", Cursors: map[string]uint64{"a": 90}}})
	p := f.accept()
	p.ready("new", time.Hour)
	p.synced(p.sync(), protocol.SyncedFrame{NewChannels: []protocol.Channel{{ID: "a", JoinedSeq: 1, Seq: 3}}})
	p.messages(4, 4)
	next[dunlin.Reset](f, conn, nil)
	f.wantEvents(conn, 4, 4)
}

func TestANewEpochDropsTheReceiptsThatWait(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn := f.start(dunlin.Config{}, dunlin.Options{Resume: dunlin.Position{Epoch: "old", Cursors: map[string]uint64{"a": 90}}})
	p := f.accept()
	must(0, conn.MarkDelivered("a", 90))
	p.ready("new", time.Hour)
	p.synced(p.sync(), protocol.SyncedFrame{NewChannels: []protocol.Channel{{ID: "a", JoinedSeq: 1, Seq: 3}}})
	next[dunlin.Reset](f, conn, nil)
	must(0, conn.MarkDelivered("a", 3))
	if receipt := expect[protocol.ReceiptFrame](p, protocol.TypeReceipt); receipt.Seq != 3 {
		t.Errorf("the receipt is for seq %d, want 3", receipt.Seq)
	}
}

func TestTheTokenIsRefreshedOnTheLiveConnection(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	var issued atomic.Int64
	f.start(dunlin.Config{TokenSource: func(context.Context) (string, error) {
		if n := issued.Add(1); n != 2 {
			return fmt.Sprint("token-", n), nil
		}
		return "", errors.New("the backend is down")
	}}, dunlin.Options{})
	p := f.accept()
	p.ready("e1", 150*time.Millisecond)
	p.synced(p.sync(), protocol.SyncedFrame{})
	refresh := expect[protocol.RefreshFrame](p, protocol.TypeRefresh)
	p.write(protocol.AckFrame{Header: protocol.Header{Type: protocol.TypeAck, ID: refresh.ID}, ExpiresInMS: time.Hour.Milliseconds()})
	p.write(protocol.NewCloseFrame(protocol.Errorf(protocol.CodeTokenExpired, "expired")))
	if again := f.accept(); p.hello.Token != "token-1" || refresh.Token != "token-3" || again.hello.Token == "token-1" {
		t.Errorf("the tokens were %s, %s and %s", p.hello.Token, refresh.Token, again.hello.Token)
	}
}

func TestAnExpiredTokenIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	var issued atomic.Int64
	f.start(dunlin.Config{TokenSource: func(context.Context) (string, error) { return fmt.Sprint(issued.Add(1)), nil }}, dunlin.Options{})
	f.accept().write(protocol.NewCloseFrame(protocol.Errorf(protocol.CodeTokenExpired, "expired")))
	if token := f.accept().hello.Token; token != "2" {
		t.Errorf("came back with token %s", token)
	}
}

func TestAConnectionEndsWhenComingBackCannotHelp(t *testing.T) {
	t.Parallel()
	for _, code := range []protocol.Code{protocol.CodeTokenExpired, protocol.CodeInvalidToken} {
		f := newFakeServer(t)
		conn, p := f.connect(dunlin.Options{})
		pending := must(conn.Enqueue(text("hi")))
		p.send()
		p.messages(6, 6)
		p.write(protocol.NewCloseFrame(protocol.Errorf(code, "no")))

		_, sendErr := pending.Wait(f.ctx)
		_, enqueueErr := conn.Enqueue(text("hi"))
		f.wantEvents(conn, 6, 6)
		_, nextErr := conn.Next(f.ctx)
		for _, err := range []error{sendErr, enqueueErr, nextErr, conn.Status().Err} {
			if !protocol.HasCode(err, code) {
				t.Errorf("got %v, want %s", err, code)
			}
		}
	}
}

func TestARefusedSendFailsAlone(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{})
	refused, kept := must(conn.Enqueue(text("1"))), must(conn.Enqueue(text("2")))
	first, second := p.send(), p.send()
	p.write(protocol.NewErrorFrame(first.ID, protocol.Errorf(protocol.CodeForbidden, "no")),
		protocol.NewErrorFrame(second.ID, protocol.Errorf(protocol.CodeOutOfOrder, "no")))
	again := p.send()
	p.ack(again.ID, 6)
	if _, err := refused.Wait(f.ctx); !protocol.HasCode(err, protocol.CodeForbidden) || again.AfterKey != "" || must(kept.Wait(f.ctx)).Seq != 6 {
		t.Errorf("the refusal was %v, and the next send %+v", err, again)
	}
}

func TestTheOutboxWhileOffline(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn := f.start(dunlin.Config{}, dunlin.Options{OutboxMessages: 1})
	for name, req := range map[string]protocol.SendRequest{
		"empty":       text(""),
		"not UTF-8":   text("caf\xe9"),
		"too long":    text(strings.Repeat("x", protocol.MaxTextChars+1)),
		"broken JSON": {ChannelID: "a", Text: "hi", Metadata: []byte(`{"a":`)},
		"after_key":   {ChannelID: "a", Text: "hi", AfterKey: "k"},
	} {
		if _, err := conn.Enqueue(req); !errors.As(err, new(*protocol.Error)) {
			t.Errorf("%s: Enqueue = %v, want a refusal", name, err)
		}
	}
	pending := must(conn.Enqueue(text("fits")))
	if _, err := conn.Enqueue(text("does not")); !errors.Is(err, dunlin.ErrOutboxFull) {
		t.Errorf("Enqueue = %v, want ErrOutboxFull", err)
	}
	blocked := make(chan error)
	go func() {
		_, err := conn.Send(f.ctx, text("waits"))
		blocked <- err
	}()
	conn.Close()
	if _, err := pending.Wait(f.ctx); !errors.Is(err, dunlin.ErrClosed) || !errors.Is(<-blocked, dunlin.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
