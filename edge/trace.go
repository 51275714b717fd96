package edge

import (
	"net/http"

	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// trace may start a trace for a REST call whose token is good. It replaces the client's
// context, so a core traces only what an edge has chosen.
func (s *Server) trace(r *http.Request) telemetry.Span {
	span := s.cfg.Telemetry.Sample("request", r.Header.Get(telemetry.TraceHeader))
	r.Header.Del(telemetry.TraceHeader)
	if context := span.Context(); context != "" {
		r.Header.Set(telemetry.TraceHeader, context)
	}
	return span
}
