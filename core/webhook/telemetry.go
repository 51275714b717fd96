package webhook

import (
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func (s *Service) measure() {
	n := s.Telemetry
	s.deliveries = n.Outcomes("webhook_attempts_total", "Requests to webhooks.")
	s.asks = n.Outcomes("send_hook_calls_total", "Requests to before-send hooks.")
	n.Gauge("webhook_waiting_events", "Events that wait for a webhook that is not paused, of those read so far.", func() float64 { return float64(s.overall().Waiting) })
	n.Lag("webhooks", func() time.Duration {
		if since := s.overall().WaitingSince; since != 0 {
			return s.Chat.Now().Sub(since.Time())
		}
		return 0
	})
}

// overall returns this core's part of the state of all webhooks that are not paused.
func (s *Service) overall() (state protocol.WebhookState) {
	s.mu.Lock()
	endpoints := slices.Concat(slices.Collect(maps.Values(s.endpoints))...)
	s.mu.Unlock()
	for _, e := range endpoints {
		if hook, _ := e.current(); !hook.Paused {
			state = merge(state, s.stateOf(e))
		}
	}
	return state
}
