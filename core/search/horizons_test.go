package search

import (
	"fmt"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestHorizonsMatchWhatThePolicyHides(t *testing.T) {
	hours := func(n int) protocol.Retention {
		return protocol.Retention{DeleteAfter: new(protocol.Duration(time.Duration(n) * time.Hour))}
	}
	now := protocol.TSOf(time.Now())
	for _, channels := range []int{0, maxHorizons, 5 * maxHorizons} {
		p := &policy.Policy{
			Workspace: hours(50), Kinds: map[protocol.Kind]protocol.Retention{protocol.KindDM: hours(3), protocol.KindPublic: {DeleteAfter: new(protocol.Never)}},
			Channels: map[string]protocol.Retention{}, ChannelKinds: map[string]protocol.Kind{},
		}
		kinds := map[string]protocol.Kind{"dm": protocol.KindDM, "public": protocol.KindPublic, "group": protocol.KindGroup}
		for i := range channels {
			id, kind := fmt.Sprint("c", i), []protocol.Kind{protocol.KindPublic, protocol.KindPrivate}[i%2]
			p.Channels[id], p.ChannelKinds[id], kinds[id] = hours(i), kind, kind // the first is never
		}
		hidden := horizonsOf(p, now).hidden()
		if len(hidden) > maxHorizons+1 {
			t.Errorf("%d channels make %d alternatives", channels, len(hidden))
		}
		for id, kind := range kinds {
			cutoff := protocol.TS(p.Cutoff(store.AgeHorizon, kind, id, now))
			for _, ts := range []protocol.TS{1, max(cutoff, 1), cutoff + 1, now} {
				got := hidden.Matches(new(documentOf("w", kind, &protocol.Message{ChannelID: id, Seq: 1, TS: ts}, 1)))
				if want := ts <= cutoff; got != want && (got || channels <= maxHorizons) {
					t.Errorf("with %d channels, %s at %v is hidden: %v", channels, id, ts, got)
				}
			}
		}
	}
}
