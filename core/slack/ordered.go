package slack

import (
	"cmp"
	"slices"
)

// maxWaiting bounds the messages that are held because a file that is still to be read may
// have earlier ones. Past it, those are imported as if they had come in a later export.
const maxWaiting = 200_000

// eachMessage visits a surveyed conversation's messages by ts.
func (c *conversation) eachMessage(visit func(*message) error) error {
	var waiting []*message
	byTS := func(m *message, ts int64) int { return cmp.Compare(m.ts, ts) }
	for i, d := range c.days {
		if err := eachRecord(d.File, func(m *message) {
			if m.ts = m.TS.ts(); m.ts != 0 {
				waiting = append(waiting, m)
			}
		}); err != nil {
			return err
		}
		slices.SortStableFunc(waiting, func(a, b *message) int { return byTS(a, b.ts) })
		ready := len(waiting)
		if i+1 < len(c.days) {
			ready, _ = slices.BinarySearchFunc(waiting, c.days[i+1].first, byTS)
			ready = max(ready, len(waiting)-maxWaiting)
		}
		for _, m := range waiting[:ready] {
			if err := visit(m); err != nil {
				return err
			}
		}
		waiting = slices.Delete(waiting, 0, ready)
	}
	return nil
}
