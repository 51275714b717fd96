package telemetrytest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Samples are the series of one scrape or more.
type Samples model.Vector

// Scrape reads the metrics at an ops port's URL.
func Scrape(ctx context.Context, opsURL string) (Samples, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, opsURL+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/metrics answered with status %d", response.StatusCode)
	}
	return Parse(response.Body)
}

// Parse reads Prometheus's text format.
func Parse(text io.Reader) (Samples, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, err
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return Samples(samples), err
}

// Of returns a metric's series that have each of some labels, written as NAME=VALUE.
func (s Samples) Of(metric string, labels ...string) Samples {
	return slices.DeleteFunc(slices.Clone(s), func(sample *model.Sample) bool {
		return string(sample.Metric[model.MetricNameLabel]) != metric || slices.ContainsFunc(labels, func(label string) bool {
			name, value, _ := strings.Cut(label, "=")
			return string(sample.Metric[model.LabelName(name)]) != value
		})
	})
}

// Sum adds their values.
func (s Samples) Sum() (sum float64) {
	for _, sample := range s {
		sum += float64(sample.Value)
	}
	return sum
}
