package report

import "slices"

// Scenario names a load.
type Scenario string

// The scenarios.
const (
	GroupsMax Scenario = "groups-max"
	Groups    Scenario = "groups"
	Burst     Scenario = "burst"
	DM        Scenario = "dm"
	Channel   Scenario = "channel"
	Idle      Scenario = "idle"
	DMInBurst Scenario = "dm-in-burst"
	Reconnect Scenario = "reconnect"
)

// Goal is a scenario's figure, and Dunlin's target for it.
type Goal struct {
	Scenario    Scenario
	Title, Unit string
	// Usual are its settings, Peers those that it runs, and Repeats how often, unless others are asked for.
	Usual   Settings
	Peers   []Peer
	Repeats int

	figure       func(Figures) float64
	moreIsBetter bool
	// The target is a multiple of the floor's figure if against is the floor, and of the best peer's if it
	// is a peer, which must then have run. Otherwise it is in the figure's own unit.
	target  float64
	against Peer
	// unequal are the peers that do too little here to count as the best.
	unequal []Peer
}

// OnlyDunlin reports whether no other server can run the scenario.
func (g Goal) OnlyDunlin() bool { return len(g.Peers) == 1 }

func usual(groupSize, rate, seconds int) Settings {
	return Settings{Cores: 1, TextBytes: 200, GroupSize: groupSize, Rate: rate, Seconds: seconds}
}

func p99(f Figures) float64 { return f.P99 }

// Goals has every scenario, in the order that they are run and shown.
var Goals = []Goal{{
	Scenario: GroupsMax, Title: "Groups, the most with p99 under 200 ms", Unit: "messages a second",
	Usual: usual(50, 0, 5), Peers: []Peer{Dunlin, Centrifuge, Floor}, Repeats: 1,
	figure: func(f Figures) float64 { return float64(f.HeldRate) }, moreIsBetter: true, target: 2, against: Centrifuge,
}, {
	Scenario: Groups, Title: "Groups at a steady rate, median delivery", Unit: "ms",
	Usual: usual(50, 1000, 5), Peers: []Peer{Dunlin, Centrifuge, Centrifugo, Floor}, Repeats: 3,
	figure: func(f Figures) float64 { return f.Median }, target: 2,
}, {
	Scenario: Burst, Title: "A burst to 10,000 members", Unit: "deliveries a second",
	Usual: usual(0, 0, 0), Peers: []Peer{Dunlin, Centrifuge, Floor}, Repeats: 3,
	figure: func(f Figures) float64 { return f.DeliveryRate }, moreIsBetter: true, target: 4, against: Centrifuge,
}, {
	Scenario: DM, Title: "1,000 DMs, acknowledged", Unit: "sends a second",
	Usual: usual(0, 0, 30), Peers: []Peer{Dunlin, NATS, Floor}, Repeats: 1,
	figure: func(f Figures) float64 { return f.SendRate }, moreIsBetter: true, target: 7, against: NATS,
	unequal: []Peer{Centrifuge, Centrifugo}, // their acks wait for no disk
}, {
	Scenario: Channel, Title: "A channel of 10,000, p99 delivery", Unit: "ms",
	Usual: usual(0, 0, 5), Peers: []Peer{Dunlin, Centrifugo, Floor}, Repeats: 3,
	figure: p99, target: 1.2, against: Floor,
}, {
	Scenario: Idle, Title: "10,000 idle users, resident memory", Unit: "MiB",
	Usual: usual(50, 0, 5), Peers: []Peer{Dunlin, Centrifuge, WuKongIM, Floor}, Repeats: 1,
	figure: func(f Figures) float64 { return f.Memory }, target: 0.5, against: WuKongIM,
}, {
	Scenario: DMInBurst, Title: "A DM during bursts, p99 delivery", Unit: "ms",
	Usual: usual(0, 0, 5), Peers: []Peer{Dunlin}, Repeats: 3,
	figure: p99, target: 50,
}, {
	Scenario: Reconnect, Title: "10,000 reconnect, until all are synced", Unit: "s",
	Usual: usual(50, 0, 0), Peers: []Peer{Dunlin}, Repeats: 3,
	figure: func(f Figures) float64 { return f.Elapsed }, target: 10,
}}

// GoalOf finds a scenario's goal.
func GoalOf(scenario Scenario) (_ Goal, known bool) {
	i := slices.IndexFunc(Goals, func(g Goal) bool { return g.Scenario == scenario })
	if i < 0 {
		return Goal{}, false
	}
	return Goals[i], true
}
