package hook

import (
	"testing"
	"time"
)

func TestAStepMovesOnlyTheWallClock(t *testing.T) {
	now := time.Now()
	moved := stepped(now, -time.Hour)
	if wall, elapsed := moved.Round(0).Sub(now.Round(0)), moved.Sub(now); wall != -time.Hour || elapsed != 0 {
		t.Errorf("the wall clock moved by %v and the monotonic one by %v, want -1h and 0s", wall, elapsed)
	}
}
