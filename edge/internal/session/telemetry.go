package session

import (
	"bytes"

	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// byClient is the reason for the end of a connection that the server did not close.
const byClient protocol.Code = "client"

type hubMetrics struct {
	accepted, deliveries telemetry.Counter
	ends                 telemetry.Counters[protocol.Code]
}

// measure follows Connect.
func (h *Hub) measure() {
	n := h.cfg.Telemetry
	if n.Traces() {
		h.traced, _ = h.link.(relay.TracedLink)
	}
	n.Gauge("sessions", "Open connections, signed in or not.", func() float64 { return float64(h.table.count()) })
}

func newHubMetrics(n *telemetry.Node) hubMetrics {
	reasons := []protocol.Code{byClient}
	for _, info := range protocol.Codes() {
		if info.Close != 0 {
			reasons = append(reasons, info.Code)
		}
	}
	return hubMetrics{
		accepted:   n.Counter("connections_total", "Connections accepted, by either transport."),
		deliveries: n.Counter("deliveries_total", "Events, notices and replies from cores, once for each session that they are for."),
		ends:       telemetry.NewCounters(n, "disconnects_total", "Connections that ended, by the code that closed them.", "reason", reasons...),
	}
}

// noteDeliveries counts once for a batch. The caller ends the spans when all is queued.
func (h *Hub) noteDeliveries(deliveries []relay.Delivery) (spans []telemetry.Span) {
	frames := 0
	for _, delivery := range deliveries {
		frames += len(delivery.Sessions) * bytes.Count(delivery.Frames, []byte{'\n'})
		for _, parent := range delivery.Traces {
			span := h.cfg.Telemetry.Follow(parent, "deliver")
			span.Note("dunlin.sessions", len(delivery.Sessions))
			spans = append(spans, span)
		}
	}
	h.metrics.deliveries.Add(float64(frames))
	return spans
}

// traceSend hands a send to the core, and may start a trace with it.
func (h *Hub) traceSend(id relay.SessionID, frame []byte) {
	span := h.cfg.Telemetry.Sample("receive", "")
	h.traced.TracedFrame(id, frame, span.Context())
	span.End(nil)
}
