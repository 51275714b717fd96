package overload

import "github.com/dunlin-im/dunlin/internal/telemetry"

// Measure adds the gauge to a node's metrics.
func (g *Gauge) Measure(n *telemetry.Node) {
	n.Gauge("backlog_bytes", "Commands that are taken and not answered, a short one as 1 KiB.", func() float64 { return float64(g.Backlog()) })
	n.Gauges("shedding", "1 while a kind of work is dropped or refused.", []string{"work"}, func(emit telemetry.Emit) {
		for name, work := range map[string]Work{"typing": Typing, "presence": Presence, "group_receipts": GroupReceipts, "commands": Commands} {
			emit(telemetry.Bit(g.Sheds(work)), name)
		}
	})
}
