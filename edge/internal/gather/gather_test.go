package gather

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// stream records writes. If it has a gate, each first waits there for its outcome.
type stream struct {
	gate chan error

	mu     sync.Mutex
	writes []string
	times  []time.Time
}

func (s *stream) SetWriteDeadline(time.Time) error { return nil }

func (s *stream) Write(p []byte) (int, error) {
	if s.gate != nil {
		if err := <-s.gate; err != nil {
			return 0, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes, s.times = append(s.writes, string(p)), append(s.times, time.Now())
	return len(p), nil
}

func (s *stream) want(t *testing.T, writes ...string) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got, want := strings.Join(s.writes, "|"), strings.Join(writes, "|"); got != want {
		t.Fatalf("the writes are %.80q, want %.80q", got, want)
	}
}

func add(w *Writer, frame string) (held bool) {
	if held = w.Add([][]byte{[]byte(frame)}, len(frame)); !held {
		_ = w.Flush()
	}
	return held
}

// busyPacer holds for maxHold, until its window ends.
func busyPacer() *Pacer {
	p := NewPacer(1)
	p.hold = maxHold
	return p
}

func TestTheHoldFollowsTheLoadAndKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds, every = 100, 5 * time.Millisecond
		p, began := NewPacer(1), time.Now()
		streams, writers := make([]stream, 200), make([]*Writer, 200)
		for i := range writers {
			writers[i] = p.NewWriter(&streams[i], time.Minute, nil)
		}
		var all string
		for round := range rounds {
			frame := fmt.Sprintf("%03d", round)
			all += frame
			for _, w := range writers {
				if add(w, frame) && round == 0 {
					t.Fatal("an idle edge held a frame")
				}
			}
			time.Sleep(every)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		for i := range streams {
			s, frames := &streams[i], 0
			if got := strings.Join(s.writes, ""); got != all || len(s.writes) > rounds/2 {
				t.Fatalf("stream %d has %q, in %d writes", i, got, len(s.writes))
			}
			for j, write := range s.writes {
				if waited := s.times[j].Sub(began) - time.Duration(frames)*every; waited > maxHold {
					t.Fatalf("a frame waited %v", waited)
				}
				frames += len(write) / 3
			}
		}
		if add(writers[0], "a") || add(writers[0], "b") {
			t.Error("a frame was held after the load had gone")
		}
	})
}

func TestWhatIsNotHeldTakesWhatWasWithIt(t *testing.T) {
	large := strings.Repeat("x", maxHeldBytes)
	synctest.Test(t, func(t *testing.T) {
		s := new(stream)
		w := busyPacer().NewWriter(s, time.Minute, nil)
		add(w, "event ")
		s.want(t)
		w.Asked()
		add(w, "answer")
		s.want(t, "event answer")
		add(w, "event ")
		add(w, large)
		s.want(t, "event answer", "event "+large)
		time.Sleep(maxHold)
		s.want(t, "event answer", "event "+large)
	})
}

func TestAQuietStreamDoesNotWaitOnABusyEdge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := busyPacer()
		time.Sleep(longestGap)
		p.writes = busyRate
		w := p.NewWriter(new(stream), time.Minute, nil)
		if first, second := add(w, "a"), add(w, "b"); first || !second {
			t.Errorf("held: %v and %v, want only the second", first, second)
		}
		time.Sleep(maxHold)
	})
}

func TestAStuckStreamDelaysNoOtherAndNothingFollowsItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, failures := busyPacer(), make(chan struct{}, 2)
		stuck, beside, later := &stream{gate: make(chan error)}, new(stream), new(stream)
		w := p.NewWriter(stuck, time.Minute, func() { failures <- struct{}{} })
		add(w, "lost")
		add(p.NewWriter(&stream{gate: stuck.gate}, time.Minute, func() { failures <- struct{}{} }), "lost too")
		add(p.NewWriter(beside, time.Minute, nil), "a")
		time.Sleep(tick)
		add(p.NewWriter(later, time.Minute, nil), "b")
		time.Sleep(maxHold)
		beside.want(t, "a")
		later.want(t, "b")

		if w.Add([][]byte{[]byte("behind")}, 6) {
			t.Error("a frame was held behind a write that is stuck")
		}

		broken := errors.New("broken")
		for range 2 {
			stuck.gate <- broken
			<-failures
		}
		close(stuck.gate)
		w.Asked()
		add(w, "after the gap")
		if err := w.Flush(); !errors.Is(err, broken) {
			t.Errorf("Flush = %v", err)
		}
		stuck.want(t)
	})
}
