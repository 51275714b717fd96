package webhook

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

// world is a shard's feed, its channels and a receiver, all in memory.
type world struct {
	mu sync.Mutex
	// commits[i] is at position i+2, so that a webhook can start from 1.
	commits []shard.Stretch
	// grown is closed, and replaced, at each commit.
	grown        chan struct{}
	reads, saves int
	start        shard.Position
	saved        map[string]shard.Position
	// refuse returns the receiver's answer, or nil to take an event.
	refuse   func(protocol.Event) *http.Response
	attempts []attempted
}

type attempted struct {
	channelID string
	seq       uint64
	at        time.Time
	taken     bool
}

func newWorld(channelIDs ...string) *world {
	w, heads := &world{grown: make(chan struct{}), saved: make(map[string]shard.Position)}, make(map[string]uint64)
	for _, id := range channelIDs {
		w.commits = append(w.commits, shard.Stretch{Channel: store.ChannelID{ID: id}, After: heads[id], Through: heads[id] + 1})
		heads[id]++
	}
	return w
}

func (w *world) Start(context.Context) (shard.Position, error) { return w.start, nil }

func (w *world) End() shard.Position {
	w.mu.Lock()
	defer w.mu.Unlock()
	return shard.Position(len(w.commits) + 1)
}

func (w *world) Read(ctx context.Context, after shard.Position) ([]shard.Stretch, shard.Position, error) {
	if after < w.start {
		return nil, 0, shard.ErrFeedTrimmed
	}
	for ctx.Err() == nil {
		w.mu.Lock()
		commits, grown := w.commits, w.grown
		w.reads++
		w.mu.Unlock()
		if int(after) <= len(commits) {
			return commits[after-1 : after], after + 1, nil
		}
		retry.Sleep(ctx, time.Hour, grown)
	}
	return nil, 0, ctx.Err()
}

func (w *world) Checkpoint(_ context.Context, name string) (shard.Position, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.saved[name], nil
}

func (w *world) Save(_ context.Context, name string, reached shard.Position) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.saved[name] = reached
	w.saves++
	return nil
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	var payload protocol.WebhookPayload
	body, _ := io.ReadAll(r.Body)
	if err := protocol.Unmarshal(body, &payload); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	response := &http.Response{StatusCode: http.StatusOK}
	if w.refuse != nil {
		response = cmp.Or(w.refuse(payload.Data), response)
	}
	w.attempts = append(w.attempts, attempted{payload.Data.ChannelID, payload.Data.Seq, time.Now(), response.StatusCode == http.StatusOK})
	return response, nil
}

func replayMessages(_ context.Context, s shard.Stretch, _ int) (*channel.View, []protocol.Event, error) {
	view := new(channel.View)
	view.Info = new(store.Info)
	return view, []protocol.Event{{Type: protocol.TypeMessage, Message: protocol.Message{ChannelID: s.Channel.ID, Seq: s.After + 1}}}, nil
}

// stay starts one stay of the shard on a core, which knows of no webhook yet.
func (w *world) stay(t *testing.T) (_ *Service, leave func()) {
	s := &Service{
		Config: Config{Chat: &chat.Service{Now: time.Now}, Logger: slog.New(slog.DiscardHandler)}, client: &http.Client{Transport: w}, replay: replayMessages,
		load: func(context.Context, string) error { return nil }, endpoints: make(map[string][]*endpoint), changed: make(chan struct{}),
	}
	ctx, cancel := context.WithCancel(t.Context())
	w.attempts = nil
	var following sync.WaitGroup
	following.Go(func() { s.follow(ctx, w) })
	return s, func() {
		cancel()
		following.Wait()
	}
}

// learn gives a service a webhook of the workspace with no name, from the feed's start.
func (s *Service) learn(id string) *endpoint {
	e := newEndpoint(new(workspace.Workspace), workspace.Webhook{ID: id, From: 1, Secrets: workspace.Secrets{Current: newSecret()}})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints[""] = append(s.endpoints[""], e)
	close(s.changed)
	s.changed = make(chan struct{})
	return e
}

// serve runs a stay with one webhook, and returns its last state and the attempts made.
func (w *world) serve(t *testing.T, stay time.Duration) (protocol.WebhookState, []attempted) {
	s, leave := w.stay(t)
	e := s.learn("")
	time.Sleep(stay)
	state := s.stateOf(e)
	leave()
	return state, w.attempts
}

func taken(attempts []attempted) (events []string) {
	for _, a := range attempts {
		if a.taken {
			events = append(events, fmt.Sprint(a.channelID, a.seq))
		}
	}
	slices.Sort(events)
	return events
}

func TestFailingChannelHoldsOnlyItselfAndTheCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld("a", "b", "b", "a", "b")
		w.refuse = func(e protocol.Event) *http.Response {
			if e.ChannelID == "b" && e.Seq == 2 {
				return &http.Response{StatusCode: http.StatusInternalServerError}
			}
			return nil
		}
		state, attempts := w.serve(t, time.Hour)
		if got := taken(attempts); !slices.Equal(got, []string{"a1", "a2", "b1"}) {
			t.Errorf("taken: %q", got)
		}
		// Nine waits double from 1 s, and the rest of the hour has 5 to 6.25 minutes each.
		if !state.Failing || state.ChannelID != "b" || state.Seq != 2 || state.Waiting != 2 || state.Attempts < 17 || state.Attempts > 20 {
			t.Errorf("the state is %+v", state)
		}
		w.refuse = nil
		if state, attempts = w.serve(t, time.Minute); !slices.Equal(taken(attempts), []string{"a2", "b2", "b3"}) || state != (protocol.WebhookState{}) {
			t.Errorf("the next core sent %q, and ended in %+v", taken(attempts), state)
		}
		if _, attempts = w.serve(t, time.Minute); len(attempts) > 0 {
			t.Errorf("with nothing waiting, the next sent %+v", attempts)
		}
	})
}

func TestDeadReceiverHasBoundedLanesAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var channelIDs []string
		for i := range 3 * maxLanes {
			channelIDs = append(channelIDs, fmt.Sprint(i, "/"))
		}
		w := newWorld(channelIDs...)
		w.refuse = func(protocol.Event) *http.Response { return &http.Response{StatusCode: http.StatusBadGateway} }
		if state, _ := w.serve(t, 2*time.Second); state.Waiting != maxLanes {
			t.Errorf("%d events are held, want %d", state.Waiting, maxLanes)
		}
		w.refuse = nil
		if _, attempts := w.serve(t, time.Second); len(taken(attempts)) != len(channelIDs) {
			t.Errorf("%d events were taken, want %d", len(taken(attempts)), len(channelIDs))
		}
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld("a")
		w.refuse = func(protocol.Event) *http.Response {
			w.refuse = nil
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}}
		}
		if _, attempts := w.serve(t, time.Hour); len(attempts) != 2 || attempts[1].at.Sub(attempts[0].at) != 10*time.Minute {
			t.Errorf("the attempts were %+v", attempts)
		}
	})
}

func TestFallingBehindTheFeedIsShownForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld("a", "a", "a")
		w.start = 3
		if state, attempts := w.serve(t, time.Minute); state.SkippedThrough != 3 || !slices.Equal(taken(attempts), []string{"a3"}) {
			t.Errorf("it sent %q, and ended in %+v", taken(attempts), state)
		}
		if state, _ := w.serve(t, time.Minute); state.SkippedThrough != 3 {
			t.Errorf("on the next core the state is %+v", state)
		}
	})
}

func TestMergeKeepsTheOldestTrouble(t *testing.T) {
	parts := []protocol.WebhookState{
		{Failing: true, FailingSince: 20, LastError: "later", Waiting: 1, WaitingSince: 19},
		{Waiting: 2, WaitingSince: 5, SkippedThrough: 3},
		{Failing: true, FailingSince: 10, LastError: "first", Waiting: 4, WaitingSince: 9},
		{Incomplete: true},
	}
	want := protocol.WebhookState{Failing: true, FailingSince: 10, LastError: "first", Waiting: 7, WaitingSince: 5, SkippedThrough: 3, Incomplete: true}
	for first := range parts {
		var got protocol.WebhookState
		for _, part := range slices.Concat(parts[first:], parts[:first]) {
			got = merge(got, part)
		}
		if got != want {
			t.Errorf("starting from part %d: %+v", first, got)
		}
	}
}
