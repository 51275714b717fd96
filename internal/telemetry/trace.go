package telemetry

import (
	"context"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/dunlin-im/dunlin/protocol"
)

// TraceHeader carries a span's context, in the form of W3C Trace Context. Between
// packages and between nodes that context is the header's value, and empty if the work
// is not traced.
const TraceHeader = "traceparent"

// askedPerSecond bounds the traces that an edge makes because clients ask for them.
const askedPerSecond = 100

// Span is a step of a trace. The zero Span is that of work that is not traced, and
// does nothing.
//
// Invariant: a span holds only numbers, and names that the code fixes. So no trace has
// a message's text, a token, or the id of a user or a channel.
type Span struct{ span trace.Span }

// Traces reports whether the node makes traces.
func (n *Node) Traces() bool { return n != nil && n.tracer != nil }

// Sample decides, for every node, whether a client's request is traced. If the client sent
// a valid context, that decides, up to a rate. Its tracestate is not kept.
func (n *Node) Sample(name, fromClient string) Span {
	if !n.Traces() {
		return Span{}
	}
	ctx := contextOf(fromClient)
	if parent := trace.SpanContextFromContext(ctx); parent.IsValid() {
		if !parent.IsSampled() || !n.asked.Allow() {
			return Span{}
		}
	} else if rand.Float64() >= n.config.TraceRatio {
		return Span{}
	}
	_, span := n.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer))
	return Span{span}
}

// Follow starts the next step of a trace, if there is one.
func (n *Node) Follow(parent, name string) Span { return n.FollowFrom(parent, name, time.Time{}) }

// FollowFrom is Follow for a step that began earlier.
func (n *Node) FollowFrom(parent, name string, began time.Time) Span {
	if parent == "" || !n.Traces() {
		return Span{}
	}
	_, span := n.tracer.Start(contextOf(parent), name, trace.WithTimestamp(began))
	return Span{span}
}

func contextOf(parent string) context.Context {
	if parent == "" {
		return context.Background()
	}
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{TraceHeader: parent})
}

// Context returns what the steps that follow from this one take as their parent.
func (s Span) Context() string {
	if s.span == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), s.span), carrier)
	return carrier[TraceHeader]
}

// Note adds a number to the span.
func (s Span) Note(key string, number int) {
	if s.span != nil {
		s.span.SetAttributes(attribute.Int(key, number))
	}
}

// End finishes the step. Of an error it keeps only the code, since a detail can quote input.
func (s Span) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil {
		s.span.SetStatus(codes.Error, string(protocol.AsError(err).Code))
	}
	s.span.End()
}
