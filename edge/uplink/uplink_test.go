package uplink

import (
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

func TestJudge(t *testing.T) {
	cfg := Config{}.withDefaults()
	after := func(resumed, goodbye bool) coreRecord {
		r := coreRecord{linked: true, resumed: resumed}
		r.unlink(time.Minute, goodbye)
		return r
	}
	for _, tt := range []struct {
		name   string
		record coreRecord
		listed bool
		later  time.Duration
		want   verdict
	}{
		{"a working link outweighs gossip", coreRecord{linked: true, resumed: true}, false, time.Hour, verdict{}},
		{"a short break is the core's to explain", after(true, false), true, cfg.Grace / 2, verdict{}},
		{"a longer one resyncs", after(true, false), true, cfg.Grace, verdict{resync: true}},
		{"a very long one cuts the region off", after(true, false), true, cfg.GiveUp, verdict{resync: true, cutOff: true}},
		{"a link that fails early does not end a break", after(false, false), true, 0, verdict{resync: true, cutOff: true}},
		{"a core that vanishes unlinked resyncs", coreRecord{}, false, 0, verdict{resync: true, forget: true}},
		{"a goodbye costs nothing", after(true, true), true, time.Hour, verdict{}},
		{"and is forgotten with the core", after(true, true), false, 0, verdict{forget: true}},
		{"a goodbye does not excuse what was skipped", after(false, true), true, 0, verdict{resync: true}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.record.judge(tt.listed, time.Minute+tt.later, cfg); got != tt.want {
				t.Errorf("judge = %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestPullGetsTheDifferenceWhileItIsKept(t *testing.T) {
	const opened = 3 * keptChanges
	tb := table{sessions: make(map[relay.SessionID]*session)}
	for id := range relay.SessionID(opened) {
		tb.add(&session{Session: relay.Session{ID: id}})
	}
	for _, tt := range []struct {
		name  string
		pull  *wire.Pull
		whole bool
		count int
	}{
		{"up to date", &wire.Pull{After: opened}, false, 0},
		{"behind", &wire.Pull{After: opened - keptChanges}, false, keptChanges},
		{"too far behind", &wire.Pull{After: 1}, true, opened},
		{"ahead", &wire.Pull{After: opened + 1}, true, opened},
		{"new", &wire.Pull{Whole: true}, true, opened},
	} {
		t.Run(tt.name, func(t *testing.T) {
			parts, count := tb.answer(tt.pull), 0
			for i, part := range parts {
				after := tt.pull.After + uint64(count)
				if tt.whole {
					after = opened
				}
				if part.Whole != tt.whole || part.After != after || part.EndsPull != (i == len(parts)-1) {
					t.Errorf("part %d: whole %t, after %d, ends %t", i, part.Whole, part.After, part.EndsPull)
				}
				count += len(part.Changes)
			}
			if count != tt.count {
				t.Errorf("got %d changes, want %d", count, tt.count)
			}
		})
	}
}
