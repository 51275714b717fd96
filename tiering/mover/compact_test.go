package mover

import (
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestWhatAnOwnerDestroyedIsCompactedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		compacts := func() bool {
			m := New(r.Region, "restarted", Config{})
			check(r.t, m.compactDaily(r.t.Context()))
			return !m.compactedAt.IsZero()
		}
		r.create(protocol.CreateChannelRequest{ID: "c", Kind: protocol.KindPublic})
		r.say("c", "expires")
		r.setPolicy(func(p *policy.Policy) { p.Workspace.DeleteAfter = after(day) })
		if compacts() {
			r.t.Error("it compacted with nothing destroyed")
		}
		r.step(2 * day)
		r.wantTexts("c")
		time.Sleep(2 * channel.GatheringTime)
		if counts := r.pass(); counts.ExpiredEvents != 0 {
			r.t.Fatalf("the owner left %d events to the pass", counts.ExpiredEvents)
		}
		if first, second := compacts(), compacts(); !first || second {
			r.t.Errorf("compacted: %v, and then %v", first, second)
		}
	})
}
