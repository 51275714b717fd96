package dunlin

import (
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestPulse(t *testing.T) {
	// A tick is h (heard), o (silent, with an answer owed) or - (silent).
	// A remedy is p (ping), m (move), x (give up) or - (none).
	for _, tt := range []struct {
		name, ticks, want string
		flyingBytes       int
	}{
		{"an owed answer is pinged for, then moved for, then given up on", "oooooo", "-pm--x", 0},
		{"a quiet socket is pinged, and then owes a pong", "----------", "---p--m--x", 0},
		{"anything heard starts the count again", "oohoohoh", "-p--p---", 0},
		{"a core's failover is waited out", "oooooh", "-pm---", 0},
		{"a long message on the wire buys time", "oooooooo", "-p--m--x", 2 * slowLinkBytesPerTick},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p, got := pulse{keepAliveTicks: 4}, ""
			for _, tick := range tt.ticks {
				got += string("-pmx"[p.tick(traffic{heard: tick == 'h', owed: tick == 'o', flyingBytes: tt.flyingBytes})])
			}
			if got != tt.want {
				t.Errorf("remedies = %s, want %s", got, tt.want)
			}
		})
	}
}

func TestBackoffGrowsToItsLimitOnTopOfTheServersDelay(t *testing.T) {
	b := backoff{limit: time.Second}
	refusal := &protocol.Error{RetryAfterMS: 5000}
	for _, ceiling := range []time.Duration{200, 400, 800, 1000, 1000} {
		ceiling *= time.Millisecond
		if wait := b.after(refusal) - refusal.RetryAfter(); wait < ceiling/4 || wait > ceiling {
			t.Errorf("a wait of %v under a ceiling of %v", wait, ceiling)
		}
	}
}
