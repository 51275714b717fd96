package main

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

// steadyRun has noise, and a heap that fills during the first quarter.
func steadyRun() (during []reading) {
	random := rand.New(rand.NewPCG(1, 2))
	about := func(value float64) float64 { return value * (0.95 + random.Float64()/10) }
	for i := range readings {
		during = append(during, reading{
			heap: about(float64(min(15+i, 30)) * mebibyte), store: float64(i) * 2 * mebibyte, resident: float64(80+4*i) * mebibyte,
			goroutines: about(1500), descriptors: about(150), sessions: about(250), journalCommits: about(100), journalBytes: about(30_000), messages: float64(i) * 1000,
		})
	}
	return during
}

func TestJudge(t *testing.T) {
	for _, tt := range []struct {
		name string
		// change is made to the reading by which so many users have come.
		change func(r *reading, users float64)
		after  reading
		want   string
	}{
		{"a steady run passes", func(*reading, float64) {}, reading{}, ""},
		{"so does one with a spike", func(r *reading, users float64) {
			if users == 11_000 {
				r.goroutines, r.heap = 9000, 200*mebibyte
			}
		}, reading{}, ""},
		{"two kilobytes for each user", func(r *reading, users float64) { r.heap += 2000 * users }, reading{}, "heap, MiB rose"},
		{"a goroutine for one user in ten", func(r *reading, users float64) { r.goroutines += users / 10 }, reading{}, "goroutines rose"},
		{"a descriptor for one in fifty", func(r *reading, users float64) { r.descriptors += users / 50 }, reading{}, "descriptors rose"},
		{"a journal that is not trimmed", func(r *reading, _ float64) { r.journalCommits += r.messages }, reading{}, "journal, commits rose"},
		{"buffers that the store keeps", func(r *reading, _ float64) { r.store *= 3 }, reading{}, "ceiling"},
		{"memory outside the heap", func(r *reading, _ float64) { r.resident *= 2 }, reading{}, "ceiling"},
		{"one session that never ends", func(*reading, float64) {}, reading{sessions: 1}, "left over"},
		{"goroutines that outlast the users", func(*reading, float64) {}, reading{goroutines: 60}, "left over"},
		{"no load", func(r *reading, _ float64) { r.messages = 0 }, reading{}, "shows nothing"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			during := steadyRun()
			for i := range during {
				tt.change(&during[i], float64(200*i))
			}
			if err := judge(reading{}, during, tt.after, io.Discard); (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("judge = %v, want %q", err, tt.want)
			}
		})
	}
}
