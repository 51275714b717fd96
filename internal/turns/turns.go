// Package turns shares a processor among goroutines that always have work. The runtime
// gives each 10 ms at a time, and chat needs several turns for one message.
package turns

import "time"

// Plan says how long a goroutine's turns are. Each is Ratio times as long as the others
// took since its last, within the bounds, so it keeps its share beside any that never yield.
type Plan struct {
	Shortest, Longest time.Duration
	Ratio             float64
}

// Turn is one goroutine's.
type Turn struct {
	plan   Plan
	began  time.Time
	length time.Duration
}

// Start begins a first turn.
func (p Plan) Start() Turn { return Turn{p, time.Now(), p.Shortest} }

// Pass calls yield if the turn is over, with how long it lasted, and then begins the next.
func (t *Turn) Pass(yield func(worked time.Duration)) {
	worked := time.Since(t.began)
	if worked < t.length {
		return
	}
	yield(worked)
	away := time.Since(t.began) - worked
	t.began = t.began.Add(worked + away)
	t.length = min(max(time.Duration(float64(away)*t.plan.Ratio), t.plan.Shortest), t.plan.Longest)
}
