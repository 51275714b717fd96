package check

import "github.com/dunlin-im/dunlin/bench/chaos/history"

// checkDevices looks, at each audit, for every event up to the heads among the frames that
// the device had got. It syncs only when it connects or is told to, never on a gap, so a
// loss that the servers kept quiet about stays a loss.
func (c *checker) checkDevices() {
	type feed struct{ user, channel string }
	type delivery struct {
		feed
		seq uint64
	}
	got, audited := map[delivery]bool{}, map[feed]uint64{}
	for _, call := range c.calls {
		if call.Op == history.Frame {
			for _, item := range call.Items {
				got[delivery{feed{call.User, item.Channel}, item.Seq}] = true
			}
		}
		if call.Op != history.Audit || call.Outcome != history.OK {
			continue
		}
		for id, head := range call.Heads {
			for f := (feed{call.User, id}); audited[f] < head; {
				c.Counts[auditedEvents]++
				if audited[f]++; !got[delivery{f, audited[f]}] {
					c.blame(NothingMissed, call, "the device never got seq %d of %s, nor a resync after it", audited[f], id)
				}
			}
		}
	}
}
