package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/deploy/process"
)

// quarters is how many parts of a window have their own rate, to show a trend.
const quarters = 4

// window is what happened while a load was measured.
type window struct {
	took     time.Duration
	messages int64
	rates    []string
	// cpu is each process's share of one processor.
	cpu []string
}

// measureWindow watches a count of messages for the run's duration. It calls
// eachQuarter, unless that is nil, at the end of each quarter.
func (b *bench) measureWindow(ctx context.Context, count *atomic.Int64, eachQuarter func(context.Context) error) (window, error) {
	processes := append(b.target.Processes(), process.Identity{Name: "load", PID: os.Getpid()})
	cpuBefore := cpuTimes(processes)
	began, first := time.Now(), count.Load()
	var w window
	for quarter := range time.Duration(quarters) {
		if err := command.Sleep(ctx, b.duration*(quarter+1)/quarters-time.Since(began)); err != nil {
			return w, err
		}
		if eachQuarter != nil {
			if err := eachQuarter(ctx); err != nil {
				return w, err
			}
		}
		took, messages := time.Since(began), count.Load()-first
		w.rates = append(w.rates, fmt.Sprintf("%.0f", float64(messages-w.messages)/(took-w.took).Seconds()))
		w.took, w.messages = took, messages
	}
	for i, used := range cpuTimes(processes) {
		if used > 0 {
			w.cpu = append(w.cpu, fmt.Sprintf("%s %.0f%%", processes[i].Name, 100*(used-cpuBefore[i]).Seconds()/w.took.Seconds()))
		}
	}
	return w, nil
}

func cpuTimes(processes []process.Identity) []time.Duration {
	times := make([]time.Duration, len(processes))
	for i, p := range processes {
		times[i], _ = measure.CPUTime(p.PID) // a process that the system will not describe is left out
	}
	return times
}

func (w window) rate() float64 { return float64(w.messages) / w.took.Seconds() }

func (b *bench) reportWindow(w window) {
	b.report("  by quarter", "%s", strings.Join(w.rates, ", "))
	b.report("  CPU", "%s (100%% is one processor)", strings.Join(w.cpu, ", "))
}
