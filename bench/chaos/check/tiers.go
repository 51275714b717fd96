package check

import (
	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// checkTiers compares each answer to a read with the first, byte for byte.
func (c *checker) checkTiers() {
	first, moved := map[string]*history.Call{}, &history.Call{}
	for _, call := range c.calls {
		switch hot := first[call.Text]; {
		case call.Code == protocol.CodeColdDamaged:
			c.blame(OneHistory, call, "%s", call.Error)
		case call.Op == history.Tier && call.Seq > 0:
			moved = call
		case call.Op != history.Compare || call.Outcome != history.OK:
		case hot == nil:
			first[call.Text] = call
		case hot.Digest != call.Digest:
			c.blame(OneHistory, call, "%s gave another answer at %v", call.Text, hot.Ended)
		case hot.Ended < moved.Began:
			c.Counts[hotAndCold]++
		}
	}
}
