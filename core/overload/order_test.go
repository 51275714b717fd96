package overload_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// stallingStore holds up any commit that has ballast in it, and so that shard alone.
type stallingStore struct {
	store.Store
	resumed chan struct{}
}

func (s stallingStore) Append(ctx context.Context, shard int, position uint64, record []byte) error {
	if bytes.Contains(record, []byte("ballast")) {
		<-s.resumed
	}
	return s.Store.Append(ctx, shard, position, record)
}

// edge stands in for one, and keeps the answers to frames, by id.
type edge struct {
	relay.Host
	t      *testing.T
	link   relay.Link
	lastID int64

	mu      sync.Mutex
	answers map[int64]protocol.ErrorFrame
}

func (e *edge) Deliver(deliveries []relay.Delivery) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, delivery := range deliveries {
		for line := range bytes.Lines(delivery.Frames) {
			var answer protocol.ErrorFrame
			if protocol.TypeOf(line) != protocol.TypeMessage && protocol.Unmarshal(line, &answer) == nil && answer.ID != nil {
				e.answers[*answer.ID] = answer
			}
		}
	}
}

// ask sends a frame on the first session, and returns its id once the core has come to rest.
func (e *edge) ask(fields string) int64 {
	e.lastID++
	e.link.Frame(1, fmt.Appendf(nil, `{%s,"id":%d}`, fields, e.lastID))
	synctest.Wait()
	return e.lastID
}

func (e *edge) answer(id int64) protocol.ErrorFrame {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.answers[id]
}

func (e *edge) open(id relay.SessionID) error {
	_, err := e.link.Open(e.t.Context(), relay.Session{ID: id, Bearer: protocol.Bearer{Identity: protocol.Identity{Workspace: "w", User: "ann"}}})
	return err
}

func (e *edge) create(id string) {
	body := fmt.Sprintf(`{"id":%q,"kind":"group","members":["ann","bob"]}`, id)
	request, response := httptest.NewRequestWithContext(e.t.Context(), http.MethodPost, "/v1/channels", strings.NewReader(body)), httptest.NewRecorder()
	e.link.ServeREST(response, request, protocol.Bearer{Identity: protocol.Identity{Workspace: "w", User: "backend", Role: protocol.RoleServer}})
	if response.Code != http.StatusCreated {
		e.t.Fatalf("creating %s: %s", id, response.Body)
	}
}

// wantShed tries each kind of work, and checks that just the first count kinds are refused.
func (e *edge) wantShed(count int) {
	e.t.Helper()
	for i, fields := range []string{
		`"type":"typing","channel_id":"free"`,
		`"type":"presence","user_ids":["bob"]`,
		`"type":"receipt","channel_id":"free","seq":1,"status":"read"`,
		`"type":"send","channel_id":"stalled","text":"hi"`,
	} {
		answer := e.answer(e.ask(fields))
		if shed := answer.Code == protocol.CodeOverloaded && answer.RetryAfter() > 0; shed != (i < count) || (!shed && answer.Code != "") {
			e.t.Fatalf("with %d kinds to be shed, {%s} got %+v", count, fields, answer)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkIsShedInOrderAndNothingTakenIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		backing, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: logger})
		check(t, err)
		defer func() { check(t, backing.Close()) }()
		stalling := stallingStore{backing, make(chan struct{})}
		c, err := core.Open(t.Context(), core.Config{Store: stalling, Logger: logger})
		check(t, err)
		defer func() { check(t, c.Close(t.Context())) }()
		resume := sync.OnceFunc(func() { close(stalling.resumed) })
		defer resume()
		e := &edge{t: t, answers: map[int64]protocol.ErrorFrame{}}
		e.link = c.Connect(e)
		e.create("stalled")
		e.create("free")
		check(t, e.open(1))

		// Empty blocks count for much more than their bytes, which keeps the test quick.
		const blocks = 4000
		ballast := `"type":"send","channel_id":"stalled","text":"ballast","blocks":[` + strings.Repeat("{},", blocks-1) + "{}]"
		var send protocol.SendRequest
		check(t, protocol.Unmarshal([]byte("{"+ballast+"}"), &send))
		weight := (&shard.Request{Command: &channel.Post{Request: &send}}).Cost()
		var taken []int64
		for shed, threshold := range []overload.Work{overload.Typing, overload.Presence, overload.GroupReceipts, overload.Commands} {
			for overload.Work((len(taken)+1)*weight) < threshold {
				taken = append(taken, e.ask(ballast))
			}
			e.wantShed(shed)
			taken = append(taken, e.ask(ballast))
			e.wantShed(shed + 1)
		}
		if err := e.open(2); !protocol.HasCode(err, protocol.CodeOverloaded) {
			t.Errorf("a new connection got %v", err)
		}

		resume()
		time.Sleep(3 * time.Second)
		if lost := slices.IndexFunc(taken, func(id int64) bool { return e.answer(id).Type != protocol.TypeAck }); lost >= 0 {
			t.Errorf("send %d of %d got %+v", lost+1, len(taken), e.answer(taken[lost]))
		}
		e.wantShed(0)
		check(t, e.open(3))
	})
}
