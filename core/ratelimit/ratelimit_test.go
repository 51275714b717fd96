package ratelimit

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/protocol"
)

// offer sends count commands, each from another user, and returns how many passed.
func offer(l *Limiter, workspace string, count, bytes int) (passed int) {
	for i := range count {
		if l.Allow(protocol.Identity{Workspace: workspace, User: fmt.Sprint(i)}, bytes) == nil {
			passed++
		}
	}
	return passed
}

func wantPassed(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %d passed, want %d", what, got, want)
	}
}

func TestWorkspaceRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(Config{PerUser: 1, PerWorkspace: 50, Load: new(overload.Gauge)})
		for range 1000 {
			_ = l.Allow(protocol.Identity{Workspace: "a", User: "pest"}, 0)
		}
		wantPassed(t, "beside a user who is over their own limit", offer(l, "a", 80, 0), 48)
		wantPassed(t, "another workspace", offer(l, "b", 80, 0), 50)
		time.Sleep(time.Second)
		wantPassed(t, "a second later", offer(l, "a", 80, 0), 50)
		wantPassed(t, "with limits off", offer(New(Config{PerWorkspace: 50}), "a", 80, 0), 80)
	})
}

func TestTheBusiestWorkspaceIsRefusedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := new(overload.Gauge)
		l := New(Config{PerUser: 100, Load: load})
		load.Add(int(overload.BusiestWorkspaces))
		wantPassed(t, "alone on a busy core", offer(l, "loud", 500, 0), 500)
		wantPassed(t, "a quiet one", offer(l, "quiet", 100, 0), 100)
		wantPassed(t, "the loud one beside it", offer(l, "loud", 500, 0), 0)
		time.Sleep(time.Second)
		wantPassed(t, "the quiet one, first in the next second", offer(l, "quiet", 100, 0), 100)
		wantPassed(t, "one with few commands, but large", offer(l, "bulky", 3, 1<<20), 0)
		wantPassed(t, "one whose size is not yet known", offer(l, "chunked", 1, 0), 1)
		l.Weigh("chunked", 2<<20)
		wantPassed(t, "that one, once its body is read", offer(l, "chunked", 1, 0), 0)
		load.Add(-1)
		wantPassed(t, "the loud one, once there is room", offer(l, "loud", 500, 0), 500)

		load.Add(1)
		time.Sleep(2 * sweepInterval)
		wantPassed(t, "alone again", offer(l, "loud", 500, 0), 500)
	})
}

func TestReadsTakeTurnsWithinAWorkspace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, atOnce := New(Config{PerUser: 100, Load: new(overload.Gauge)}), readsPerProcessor*runtime.GOMAXPROCS(0)
		// waited starts reads, and returns how long that took.
		waited := func(workspace string, count int, finish bool) time.Duration {
			start := time.Now()
			for range count {
				done, err := l.StartRead(t.Context(), workspace)
				if err != nil {
					t.Fatal(err)
				}
				if finish {
					done()
				}
			}
			return time.Since(start)
		}
		offer(l, "loud", 1, 0)
		alone := waited("loud", 2*atOnce, false)
		offer(l, "quiet", 1, 0)
		if finished, within, other := waited("loud", 2*atOnce, true), waited("loud", atOnce, false), waited("quiet", 1, true); alone+finished+within+other != 0 {
			t.Errorf("reads waited %v alone, %v one by one, %v within the limit, and %v in another workspace", alone, finished, within, other)
		}
		if got := waited("loud", 1, true); got != readTurn {
			t.Errorf("a read behind stuck ones waited %v", got)
		}
	})
}
