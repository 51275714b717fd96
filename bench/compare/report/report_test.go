package report

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"
)

// ran gives a run the same value for the figure of each scenario used here.
func ran(scenario Scenario, peer Peer, value float64) Result {
	goal, _ := GoalOf(scenario)
	return Result{Scenario: scenario, Peer: peer, Settings: goal.Usual, Figures: Figures{SendRate: value, P99: value, Memory: value}}
}

func (r Result) with(change func(*Result)) Result {
	change(&r)
	return r
}

func TestTableOfSavedResults(t *testing.T) {
	noPath := ran(DM, NATS, 0).with(func(r *Result) { r.NotRun = "no path" })
	for _, tt := range []struct {
		name    string
		results []Result
		want    string
	}{
		{"the median is judged", []Result{ran(DM, Dunlin, 9000), ran(DM, Dunlin, 600), ran(DM, Dunlin, 100), ran(DM, NATS, 100)},
			"6.00 times the best peer (NATS JetStream); target at least 7 times the best peer: MISSED"},
		{"a peer that does not sync is not the best in dm", []Result{ran(DM, Dunlin, 700), ran(DM, NATS, 100), ran(DM, Centrifuge, 900)}, "best peer: met"},
		{"less memory is better", []Result{ran(Idle, Dunlin, 80), ran(Idle, WuKongIM, 170), ran(Idle, Centrifuge, 100), ran(Idle, Floor, 7)},
			"0.80 times the best peer (Centrifuge, batching); target at most 0.5 times the best peer: MISSED"},
		{"against the floor", []Result{ran(Channel, Dunlin, 110), ran(Channel, Floor, 100)}, "1.10 times the floor; target at most 1.2 times the floor: met"},
		{"a fixed target", []Result{ran(DMInBurst, Dunlin, 51)}, "target at most 50 ms: MISSED"},
		{"a peer that was not run is listed", []Result{noPath}, "not run: no path"},
		{"a weaker peer does not stand in for it", []Result{ran(DM, Dunlin, 700), noPath, ran(DM, WuKongIM, 1)}, "not judged without NATS JetStream"},
		{"a later run takes its place", []Result{ran(DM, Dunlin, 700), noPath, ran(DM, NATS, 100)}, ": met"},
		{"good runs hide no failure", []Result{ran(DM, Dunlin, 700), ran(DM, Dunlin, 0).with(func(r *Result) { r.Failure = "lost" }), ran(DM, Dunlin, 700)}, "FAILED: lost"},
		{"other settings are compared apart", []Result{ran(DM, Dunlin, 700), ran(DM, NATS, 1).with(func(r *Result) { r.TLS = true })}, "not judged without NATS JetStream"},
		{"the generator's limit is marked", []Result{ran(DM, Floor, 90_000).with(func(r *Result) { r.Limited = true })}, "90,000*"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var saved, table bytes.Buffer
			for _, r := range tt.results {
				if err := r.Save(&saved); err != nil {
					t.Fatal(err)
				}
			}
			results, err := Load(&saved)
			if err != nil {
				t.Fatal(err)
			}
			if err := WriteTable(&table, results); err != nil || !strings.Contains(table.String(), tt.want) {
				t.Errorf("got %v and\n%s\nwant %q", err, &table, tt.want)
			}
		})
	}
}

func TestLoadNamesTheLineThatItRefuses(t *testing.T) {
	for _, line := range []string{`{"version":2,"scenario":"dm","peer":"nats"}`, `{"version":1,"scenario":"other","peer":"nats"}`, `{"version":1,`} {
		if _, err := Load(strings.NewReader("\n" + line)); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("got %v for %s", err, line)
		}
	}
}

func TestBarsAreToScaleButForAFloorFarAhead(t *testing.T) {
	var chart bytes.Buffer
	if err := WriteChart(&chart, []Result{ran(DM, Dunlin, 500), ran(DM, NATS, 100), ran(DM, Floor, 9000)}); err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Bars []struct {
			Rect struct {
				Width int `xml:"width,attr"`
			} `xml:"rect"`
			Cut *struct{} `xml:"path"`
		} `xml:"g>g"`
	}
	if err := xml.Unmarshal(chart.Bytes(), &drawn); err != nil {
		t.Fatal(err)
	}
	if bars := drawn.Bars; len(bars) != 3 || bars[0].Rect.Width != 5*bars[1].Rect.Width || bars[0].Cut != nil || bars[2].Cut == nil {
		t.Errorf("got %+v", bars)
	}
}
