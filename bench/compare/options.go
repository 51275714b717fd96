//go:build linux

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/report"
	"github.com/dunlin-im/dunlin/bench/compare/scenario"
)

const maxTextBytes = 40_000

type options struct {
	binaries map[report.Peer]string
	goals    []report.Goal
	// Where these are empty or zero, each scenario has its usual ones.
	peers    []report.Peer
	settings report.Settings
	repeats  int
	guess    int

	json, chart string
	saved       []string
}

func parseOptions(args []string) (*options, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	o := &options{binaries: map[report.Peer]string{report.Floor: self}}
	var scenarios []report.Scenario
	for _, goal := range report.Goals {
		scenarios = append(scenarios, goal.Scenario)
	}
	flags := flag.NewFlagSet("compare", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: compare [FLAGS]            measure\n       compare [-chart FILE] SAVED...  show results that -json saved\n")
		flags.PrintDefaults()
	}
	for _, name := range report.Peers {
		if name != report.Floor {
			flags.Func(string(name), "the `path` of the program for "+name.Title(), func(path string) error { return o.setBinary(name, path) })
		}
	}
	listFlag(flags, &scenarios, "scenarios", slices.Clone(scenarios), "all")
	listFlag(flags, &o.peers, "peers", report.Peers, "those that matter in each scenario")
	flags.BoolVar(&o.settings.TLS, "tls", false, "connect with TLS")
	flags.IntVar(&o.settings.Cores, "cores", 1, "the server's cores; the generator shares the last if the machine has no other")
	flags.IntVar(&o.settings.TextBytes, "text-bytes", 0, "the length of a text (default 200)")
	flags.IntVar(&o.settings.GroupSize, "group-size", 0, "the members of a group (default 50)")
	flags.IntVar(&o.settings.Rate, "rate", 0, "messages a second in the scenario groups (default 1000)")
	flags.IntVar(&o.settings.Seconds, "seconds", 0, "the length of a run (default 5, and 30 in dm)")
	flags.IntVar(&o.guess, "guess", 0, "the rate from which groups-max searches (default: one for each server)")
	flags.IntVar(&o.repeats, "repeats", 0, "runs of each, of which the median is shown (default 3, and 1 in groups-max, dm and idle)")
	flags.StringVar(&o.json, "json", "", "add a line of JSON for each run to this `file`")
	flags.StringVar(&o.chart, "chart", "", "draw the results in this SVG `file`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	o.saved = flags.Args()
	o.goals = slices.DeleteFunc(slices.Clone(report.Goals), func(g report.Goal) bool { return !slices.Contains(scenarios, g.Scenario) })
	return o, o.validate()
}

func listFlag[Name ~string](flags *flag.FlagSet, chosen *[]Name, name string, known []Name, usual string) {
	flags.Func(name, fmt.Sprintf("all, or `names` with commas between, of %v (default: %s)", known, usual), func(list string) error {
		if *chosen = known; list == "all" {
			return nil
		}
		*chosen = nil
		for item := range strings.SplitSeq(list, ",") {
			if item = strings.TrimSpace(item); !slices.Contains(known, Name(item)) {
				return fmt.Errorf("%q is not one of %v", item, known)
			}
			*chosen = append(*chosen, Name(item))
		}
		return nil
	})
}

// setBinary takes an empty path as none, which is what make passes for a variable that is not set.
func (o *options) setBinary(name report.Peer, path string) (err error) {
	if path == "" {
		return nil
	}
	if path, err = exec.LookPath(path); err == nil {
		o.binaries[name], err = filepath.Abs(path)
	}
	return err
}

func (o *options) validate() error {
	switch s := o.settings; {
	case s.Cores < 1 || min(s.Rate, s.Seconds, o.guess, o.repeats) < 0:
		return errors.New("-cores, -rate, -seconds, -guess and -repeats must be positive")
	case s.TextBytes != 0 && (s.TextBytes <= load.LabelBytes || s.TextBytes > maxTextBytes):
		return fmt.Errorf("-text-bytes must be from %d to %d", load.LabelBytes+1, maxTextBytes)
	case s.GroupSize != 0 && (s.GroupSize < 2 || s.GroupSize > scenario.MaxGroupSize):
		return fmt.Errorf("-group-size must be from 2 to %d", scenario.MaxGroupSize)
	}
	return nil
}

func (o *options) repeatsOf(goal report.Goal) int { return cmp.Or(o.repeats, goal.Repeats) }

func (o *options) peersOf(goal report.Goal) []report.Peer {
	if o.peers == nil {
		return goal.Peers
	}
	return slices.DeleteFunc(slices.Clone(o.peers), func(name report.Peer) bool { return goal.OnlyDunlin() && name != report.Dunlin })
}

// settingsOf leaves at zero what a scenario does not use.
func (o *options) settingsOf(goal report.Goal) report.Settings {
	choose := func(asked, usual int) int {
		if usual == 0 {
			return 0
		}
		return cmp.Or(asked, usual)
	}
	s, usual := o.settings, goal.Usual
	s.TextBytes, s.GroupSize = choose(s.TextBytes, usual.TextBytes), choose(s.GroupSize, usual.GroupSize)
	s.Rate, s.Seconds = choose(s.Rate, usual.Rate), choose(s.Seconds, usual.Seconds)
	return s
}
