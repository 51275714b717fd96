package push

import (
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

var outcomeNames = [...]string{provider.Sent: "sent", provider.Retry: "retry", provider.Refused: "refused", provider.Gone: "gone"}

type metrics struct {
	attempts map[protocol.PushProvider]telemetry.Counters[string]
	dropped  telemetry.Counter
}

func (s *Service) measure() {
	n := s.Telemetry
	s.metrics = metrics{
		attempts: make(map[protocol.PushProvider]telemetry.Counters[string]),
		dropped:  n.Counter("push_dropped_total", "Pushes dropped because too many devices had some waiting."),
	}
	for name := range s.providers {
		s.metrics.attempts[name] = telemetry.NewCountersOf(n, "push_attempts_total", "Requests to push services.", telemetry.Labels{"provider": string(name)}, "outcome", outcomeNames[:]...)
	}
	n.Gauge("push_waiting_devices", "Devices that have pushes waiting, and channels whose recipients are still to be found.", func() float64 {
		s.queue.mu.Lock()
		defer s.queue.mu.Unlock()
		return float64(len(s.queue.lanes))
	})
}
