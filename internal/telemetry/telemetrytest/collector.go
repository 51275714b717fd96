// Package telemetrytest reads a node's telemetry as its operator's tools would.
package telemetrytest

import (
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"sync"

	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Collector takes traces by OTLP/HTTP. The zero value is ready to use.
type Collector struct {
	mu    sync.Mutex
	spans []Span
	raw   []byte
}

// Span is one that was collected. Its ids are in hex, and Failure is empty unless it failed.
type Span struct {
	Node, Name, Failure string
	Trace, ID, Parent   string
}

func (c *Collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var traces otlp.TracesData
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" || proto.Unmarshal(body, &traces) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range traces.ResourceSpans {
		var node string
		for _, pair := range resource.Resource.Attributes {
			if pair.Key == "service.instance.id" {
				node = pair.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans = append(c.spans, Span{
					node, span.Name, span.Status.GetMessage(),
					hex.EncodeToString(span.TraceId), hex.EncodeToString(span.SpanId), hex.EncodeToString(span.ParentSpanId),
				})
			}
		}
	}
}

// Spans returns all so far.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Raw returns every byte that it has taken.
func (c *Collector) Raw() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.raw)
}

// Chain returns spans of these names, each the child of the one before, or nil.
func (c *Collector) Chain(names ...string) []Span {
	return chainFrom(c.Spans(), nil, names)
}

func chainFrom(spans, chain []Span, names []string) []Span {
	if len(names) == 0 {
		return chain
	}
	for _, span := range spans {
		if n := len(chain); span.Name == names[0] && (n == 0 || span.Parent == chain[n-1].ID && span.Trace == chain[n-1].Trace) {
			if whole := chainFrom(spans, append(slices.Clone(chain), span), names[1:]); whole != nil {
				return whole
			}
		}
	}
	return nil
}
