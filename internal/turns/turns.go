// Package turns shares a processor among goroutines that always have work. The runtime
// gives each 10 ms at a time, and chat needs several turns for one message.
package turns

import (
	"runtime"
	"time"
)

// Plan says how long a goroutine's turns are. Each is Ratio times as long as the others
// took since its last, within the bounds, so it keeps its share beside any that never yield.
type Plan struct {
	Shortest, Longest time.Duration
	Ratio             float64
}

// background is a fifth of a full processor.
var background = Plan{Shortest: time.Millisecond, Longest: 10 * time.Millisecond, Ratio: 0.25}

// Turn is one goroutine's.
type Turn struct {
	began time.Time
	away  time.Duration // before it began
}

// Start begins a first turn.
func Start() Turn { return Turn{began: time.Now()} }

// Pass calls yield if the turn is over, with how long it lasted, and then begins the next.
func (t *Turn) Pass(plan Plan, yield func(worked time.Duration)) {
	worked := time.Since(t.began)
	if worked < min(max(time.Duration(float64(t.away)*plan.Ratio), plan.Shortest), plan.Longest) {
		return
	}
	yield(worked)
	t.away = time.Since(t.began) - worked
	t.began = t.began.Add(worked + t.away)
}

// PassInBackground is Pass for work that nobody waits for.
func (t *Turn) PassInBackground() { t.Pass(background, func(time.Duration) { runtime.Gosched() }) }
