package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
)

const (
	mebibyte = 1 << 20
	// storeBuffers starts the name of what allocates Pebble's cache and write buffers.
	storeBuffers = "github.com/cockroachdb/pebble/v2/internal/manual."
)

// reading is the server at one moment.
type reading struct {
	// Of what a collection leaves, store is Pebble's buffers and heap is all the rest.
	heap, store, resident             float64
	goroutines, descriptors, sessions float64
	journalCommits, journalBytes      float64
	// These only rise.
	connections, messages, deliveries, cpuSeconds float64
}

func (r reading) String() string {
	return fmt.Sprintf("heap %5.1f MiB  store %3.0f MiB  resident %3.0f MiB  goroutines %4.0f  descriptors %3.0f  journal %3.0f commits  sessions %3.0f",
		r.heap/mebibyte, r.store/mebibyte, r.resident/mebibyte, r.goroutines, r.descriptors, r.journalCommits, r.sessions)
}

// meter reads a server through its ops port.
type meter struct {
	opsURL, profiles string
	taken            int
}

func (m *meter) read(ctx context.Context) (r reading, _ error) {
	samples, err := telemetrytest.Scrape(ctx, m.opsURL)
	if err != nil {
		return r, err
	}
	for metric, value := range map[string]*float64{
		"process_resident_memory_bytes": &r.resident, "go_goroutines": &r.goroutines, "process_open_fds": &r.descriptors, "dunlin_sessions": &r.sessions,
		"dunlin_journal_commits": &r.journalCommits, "dunlin_journal_bytes": &r.journalBytes, "dunlin_connections_total": &r.connections,
		"dunlin_messages_total": &r.messages, "dunlin_deliveries_total": &r.deliveries, "process_cpu_seconds_total": &r.cpuSeconds,
	} {
		series := samples.Of(metric)
		if len(series) == 0 {
			return r, fmt.Errorf("the server has no metric %s", metric)
		}
		*value = series.Sum()
	}
	r.heap, r.store, err = m.readHeap(ctx)
	return r, err
}

// readWhenEmpty waits for the server to see that everyone has gone, but not for ever.
func (m *meter) readWhenEmpty(ctx context.Context) (reading, error) {
	const poll = 5 * time.Second
	for end := time.Now().Add(emptyTimeout); ; {
		r, err := m.read(ctx)
		if err = errors.Join(err, command.Sleep(ctx, poll)); err != nil {
			return r, err
		}
		if r.sessions == 0 || time.Now().After(end) {
			return m.read(ctx)
		}
	}
}

func (m *meter) readHeap(ctx context.Context) (heap, store float64, _ error) {
	encoded, err := m.fetchProfile(ctx)
	if err != nil {
		return 0, 0, err
	}
	parsed, err := profile.Parse(bytes.NewReader(encoded))
	if err != nil {
		return 0, 0, err
	}
	inUse, err := parsed.SampleIndexByName("inuse_space")
	if err != nil {
		return 0, 0, err
	}
	for _, sample := range parsed.Sample {
		if slices.ContainsFunc(sample.Location, isStoreBuffer) {
			store += float64(sample.Value[inUse])
		} else {
			heap += float64(sample.Value[inUse])
		}
	}
	return heap, store, nil
}

func isStoreBuffer(at *profile.Location) bool {
	return slices.ContainsFunc(at.Line, func(line profile.Line) bool { return strings.HasPrefix(line.Function.Name, storeBuffers) })
}

func (m *meter) fetchProfile(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.opsURL+"/debug/pprof/heap?gc=1", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	encoded, err := io.ReadAll(response.Body)
	if m.taken++; err == nil && m.profiles != "" {
		err = os.WriteFile(filepath.Join(m.profiles, fmt.Sprintf("heap-%02d.pprof", m.taken)), encoded, 0o600)
	}
	return encoded, err
}
