// Package report says what the comparison aims for, and turns its results into a table and a chart.
package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Peer names a server that is compared.
type Peer string

// The servers.
const (
	Dunlin     Peer = "dunlin"
	Centrifuge Peer = "centrifuge"
	Centrifugo Peer = "centrifugo"
	NATS       Peer = "nats"
	WuKongIM   Peer = "wukongim"
	Floor      Peer = "floor"
)

// Peers lists the servers in the order that they are shown.
var Peers = []Peer{Dunlin, Centrifuge, Centrifugo, NATS, WuKongIM, Floor}

// Title returns the name to show.
func (p Peer) Title() string {
	return map[Peer]string{
		Dunlin: "Dunlin", Centrifuge: "Centrifuge, batching", Centrifugo: "Centrifugo",
		NATS: "NATS JetStream", WuKongIM: "WuKongIM", Floor: "the floor",
	}[p]
}

// Settings are what must be equal for two runs to be compared.
type Settings struct {
	Cores     int  `json:"cores"`
	TLS       bool `json:"tls"`
	TextBytes int  `json:"text_bytes"`
	// GroupSize, Rate and Seconds are zero in a scenario that does not use them.
	GroupSize int `json:"group_size,omitzero"`
	Rate      int `json:"rate,omitzero"`
	Seconds   int `json:"seconds,omitzero"`
}

// differences names those that are not the usual ones.
func (s Settings) differences(usual Settings) string {
	var parts []string
	note := func(format string, value, usual int) {
		if value != usual {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	if s.TLS {
		parts = append(parts, "TLS")
	}
	note("%d cores", s.Cores, usual.Cores)
	note("texts of %d bytes", s.TextBytes, usual.TextBytes)
	note("groups of %d", s.GroupSize, usual.GroupSize)
	note("%d a second", s.Rate, usual.Rate)
	note("%d s", s.Seconds, usual.Seconds)
	return strings.Join(parts, ", ")
}

// Figures are what one run measured. Those that its scenario lacks are zero.
type Figures struct {
	// HeldRate is the highest rate that a search held, and FailedRate the lowest that it did not.
	HeldRate   int `json:"held_rate,omitzero"`
	FailedRate int `json:"failed_rate,omitzero"`

	Elapsed           float64 `json:"elapsed_s,omitzero"`
	SendRate          float64 `json:"sends_per_s,omitzero"`
	DeliveryRate      float64 `json:"deliveries_per_s,omitzero"`
	Median            float64 `json:"p50_ms,omitzero"`
	P99               float64 `json:"p99_ms,omitzero"`
	AckP99            float64 `json:"ack_p99_ms,omitzero"`
	CPUPerSend        float64 `json:"cpu_us_per_send,omitzero"`
	CPUPerDelivery    float64 `json:"cpu_us_per_delivery,omitzero"`
	DeliveriesPerRead float64 `json:"deliveries_per_read,omitzero"`
	Memory            float64 `json:"memory_mib,omitzero"`
	// HistoryLag is how long after the last delivery all was in history.
	HistoryLag float64 `json:"history_lag_ms,omitzero"`
	// ServerBusy and GeneratorBusy are shares of one core.
	ServerBusy    float64 `json:"server_busy,omitzero"`
	GeneratorBusy float64 `json:"generator_busy,omitzero"`
	// Limited says that the generator was too busy for the figures to be the server's best.
	Limited bool `json:"generator_limited,omitzero"`
}

// formatVersion is that of a saved result.
const formatVersion = 1

// Result is one run of one scenario on one server. It has figures unless it failed or was not run.
type Result struct {
	Version  int      `json:"version"`
	Scenario Scenario `json:"scenario"`
	Peer     Peer     `json:"peer"`
	Settings
	Figures
	Failure string `json:"failure,omitzero"`
	NotRun  string `json:"not_run,omitzero"`
}

// Save writes a result as one line of JSON.
func (r Result) Save(out io.Writer) error {
	r.Version = formatVersion
	return json.NewEncoder(out).Encode(r)
}

// Summary says in one line how the run went.
func (r Result) Summary() string {
	goal, _ := GoalOf(r.Scenario)
	return fmt.Sprintf("%s, %s: %s", r.Scenario, r.Peer, cmp.Or(r.problem(), number(goal.figure(r.Figures))+" "+goal.Unit))
}

func (r Result) problem() string {
	switch {
	case r.Failure != "":
		return "FAILED: " + r.Failure
	case r.NotRun != "":
		return "not run: " + r.NotRun
	}
	return ""
}

// Load reads saved results.
func Load(in io.Reader) (results []Result, _ error) {
	lines := bufio.NewScanner(in)
	for line := 1; lines.Scan(); line++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var r Result
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if r.Version != formatVersion {
			return nil, fmt.Errorf("line %d has version %d, and this program reads %d", line, r.Version, formatVersion)
		}
		if _, known := GoalOf(r.Scenario); !known || !slices.Contains(Peers, r.Peer) {
			return nil, fmt.Errorf("line %d is for %q on %q, which this program does not know", line, r.Scenario, r.Peer)
		}
		results = append(results, r)
	}
	return results, lines.Err()
}
