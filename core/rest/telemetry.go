package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

func (api *API) measure() {
	api.errors = api.Telemetry.Errors("rest")
	api.durations = api.Telemetry.Histogram("request_duration_seconds", "How long REST calls took, also over a socket, with any file's transfer.", telemetry.Latencies(), "route")
}

// observe names a request by its route, never its path. done takes the outcome.
func (c *call) observe(r *route) (done func(error)) {
	if c.Telemetry == nil {
		return func(error) {}
	}
	name, began, span := r.method+" "+r.path, c.durations.Start(), telemetry.Span{}
	// Only on a call with a token has the edge put its own context in place of the client's.
	if !r.anonymous && !r.fromEdge {
		span = c.Telemetry.Follow(c.request.Header.Get(telemetry.TraceHeader), name)
		c.trace = span.Context()
	}
	return func(err error) {
		c.durations.Since(began, name)
		span.End(err)
	}
}

func (api *API) refuse(w http.ResponseWriter, err error) {
	refusal := api.Chat.Refusal(err)
	api.errors.Count(refusal.Code)
	protocol.WriteError(w, refusal)
}
