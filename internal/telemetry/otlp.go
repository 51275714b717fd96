package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	otlpresource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"
)

const (
	tracesPath = "/v1/traces"
	// Spans wait for at most exportDelay. Past maxWaitingSpans, new ones are dropped.
	exportDelay, maxWaitingSpans = time.Second, 8192
	exportTimeout                = 5 * time.Second
	// flushTimeout is how long a collector can hold up a node that is stopping.
	flushTimeout   = 2 * time.Second
	maxAnswerBytes = 64 << 10
)

// CollectorURL returns where to post traces, given a collector's OTLP/HTTP endpoint with
// or without the path for traces. Its error leaves the URL out, which may hold a password.
func CollectorURL(endpoint string) (*url.URL, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("give a collector's OTLP/HTTP address, like http://127.0.0.1:4318")
	}
	parsed.Path = strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), tracesPath) + tracesPath
	return parsed, nil
}

func (n *Node) startTracing() {
	to := &exporter{
		config: n.config, client: &http.Client{Transport: http.DefaultTransport.(*http.Transport).Clone()},
		complaints: rate.Sometimes{Interval: time.Minute},
		sent:       n.Counter("spans_sent_total", "Spans that the collector took."),
		lost:       n.Counter("spans_lost_total", "Spans that were dropped because the collector did not take them."),
	}
	n.provider = sdk.NewTracerProvider(
		sdk.WithSampler(sdk.AlwaysSample()), // Sample has decided already
		sdk.WithBatcher(to, sdk.WithBatchTimeout(exportDelay), sdk.WithExportTimeout(exportTimeout), sdk.WithMaxQueueSize(maxWaitingSpans)),
		sdk.WithResource(resource.NewSchemaless(
			attribute.String("service.name", "dunlin-"+string(n.config.Role)), attribute.String("service.instance.id", n.config.Name),
			attribute.String("service.version", n.config.Version), attribute.String("cloud.region", n.config.Region),
		)),
	)
	n.tracer, n.asked = n.provider.Tracer(namespace), rate.NewLimiter(askedPerSecond, askedPerSecond)
}

// exporter is an [sdk.SpanExporter] for OTLP over HTTP. OpenTelemetry's own links gRPC.
type exporter struct {
	config     Config
	client     *http.Client
	complaints rate.Sometimes
	sent, lost Counter
}

// ExportSpans reports its own failures, which the library would print outside our log.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.post(ctx, spans); err != nil {
		e.lost.Add(float64(len(spans)))
		e.complaints.Do(func() { e.config.Logger.Warn("cannot send traces, which are dropped", "error", err) })
	} else {
		e.sent.Add(float64(len(spans)))
	}
	return nil
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

func (e *exporter) post(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, err := proto.Marshal(encodeSpans(spans))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.config.Collector.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // so that the connection is kept
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answered with status %d", response.StatusCode)
	}
	return nil
}

// encodeSpans takes at least one, all of one node. OTLP keeps TracesData the same on the
// wire as its request to export.
func encodeSpans(spans []sdk.ReadOnlySpan) *otlp.TracesData {
	scope := &otlp.ScopeSpans{Scope: &common.InstrumentationScope{Name: namespace}}
	for _, span := range spans {
		traceID, spanID, parentID := span.SpanContext().TraceID(), span.SpanContext().SpanID(), span.Parent().SpanID()
		encoded := &otlp.Span{
			TraceId: traceID[:], SpanId: spanID[:], Name: span.Name(), Kind: otlp.Span_SpanKind(span.SpanKind()),
			StartTimeUnixNano: uint64(span.StartTime().UnixNano()), EndTimeUnixNano: uint64(span.EndTime().UnixNano()),
			Attributes: encodeAttributes(span.Attributes()),
		}
		if parentID.IsValid() {
			encoded.ParentSpanId = parentID[:]
		}
		if status := span.Status(); status.Code == codes.Error {
			encoded.Status = &otlp.Status{Code: otlp.Status_STATUS_CODE_ERROR, Message: status.Description}
		}
		scope.Spans = append(scope.Spans, encoded)
	}
	node := &otlpresource.Resource{Attributes: encodeAttributes(spans[0].Resource().Attributes())}
	return &otlp.TracesData{ResourceSpans: []*otlp.ResourceSpans{{Resource: node, ScopeSpans: []*otlp.ScopeSpans{scope}}}}
}

func encodeAttributes(attributes []attribute.KeyValue) (encoded []*common.KeyValue) {
	for _, pair := range attributes {
		value := &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: pair.Value.Emit()}}
		if pair.Value.Type() == attribute.INT64 {
			value.Value = &common.AnyValue_IntValue{IntValue: pair.Value.AsInt64()}
		}
		encoded = append(encoded, &common.KeyValue{Key: string(pair.Key), Value: value})
	}
	return encoded
}
