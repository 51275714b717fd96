// Package monitoring holds the Grafana dashboard and the Prometheus alerts, and lists their
// queries for the tests that check them against real servers.
package monitoring

import (
	_ "embed"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/dunlin-im/dunlin/protocol"
)

var (
	//go:embed dashboard.json
	dashboard []byte
	//go:embed alerts.yml
	alerts []byte
)

// Query is some PromQL, with the text in which it shows its results' labels.
type Query struct {
	Expr   string `json:"expr"`
	Legend string `json:"legendFormat"`
}

// Queries returns those of the dashboard's panels, and those of the alerts.
func Queries() (queries []Query, _ error) {
	var board struct {
		Panels []struct {
			Targets []Query `json:"targets"`
		} `json:"panels"`
	}
	var rules struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	if err := errors.Join(protocol.Unmarshal(dashboard, &board), yaml.Unmarshal(alerts, &rules)); err != nil {
		return nil, err
	}
	for _, panel := range board.Panels {
		queries = append(queries, panel.Targets...)
	}
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, Query{rule.Expr, rule.Annotations.Summary})
		}
	}
	return queries, nil
}
