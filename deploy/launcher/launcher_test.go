//go:build linux || darwin

package launcher

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantGone(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left behind: %v", path, err)
	}
}

func TestEachRoleGetsOnlyItsOwnVariables(t *testing.T) {
	t.Setenv("DUNLIN_LOG_LEVEL", "not among the options")
	given := []string{
		"DUNLIN_RATE_LIMIT=0", "DUNLIN_TOKEN_SECRET=a=b", "DUNLIN_LISTEN=127.0.0.1:7420",
		"DUNLIN_CASSANDRA=127.0.0.1:9042", "DUNLIN_CASSANDRA_KEYSPACE=mine", "DUNLIN_REDIS=redis://127.0.0.1",
		"DUNLIN_S3_ENDPOINT=http://127.0.0.1",
	}
	for role, want := range map[protocol.NodeRole][]string{
		protocol.NodeEdge: {"DUNLIN_RATE_LIMIT=0", "DUNLIN_TOKEN_SECRET=a=b"},
		protocol.NodeCore: {
			"DUNLIN_CASSANDRA=127.0.0.1:9042", "DUNLIN_CASSANDRA_KEYSPACE=mine_west", "DUNLIN_RATE_LIMIT=0", "DUNLIN_REDIS=redis://127.0.0.1",
			"DUNLIN_S3_BUCKET=dunlin-west", "DUNLIN_S3_ENDPOINT=http://127.0.0.1",
		},
	} {
		got := slices.DeleteFunc(newEnvironment(given).of(&Node{Role: role, Region: "west"}), func(pair string) bool { return !strings.HasPrefix(pair, envPrefix) })
		if !slices.Equal(got, want) {
			t.Errorf("the %s gets %v, want %v", role, got, want)
		}
	}
	if ignored := Ignored(given); !slices.Equal(ignored, []string{"DUNLIN_LISTEN"}) {
		t.Errorf("ignored %v", ignored)
	}
}

func TestAStrangersFolderIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes")
	check(t, os.WriteFile(notes, nil, 0o600))
	_, startErr := Start(t.Context(), Options{Dir: dir})
	_, stopErr := Stop(t.Context(), dir)
	if _, err := os.Stat(notes); err != nil || startErr == nil || stopErr == nil {
		t.Errorf("Start gave %v and Stop %v, and the file %v", startErr, stopErr, err)
	}
}

func TestStopEndsAStartThatWasInterrupted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	check(t, folder{path: dir}.claim())
	var servers []*process.Process
	for _, name := range []string{"running", "paused", "dead"} {
		server := process.New(process.Command{Name: name, Path: "tail", Args: []string{"-f", "/dev/null"}, Dir: dir})
		check(t, server.Start())
		t.Cleanup(func() { check(t, server.Kill()) })
		servers = append(servers, server)
	}
	check(t, errors.Join(servers[1].Pause(), servers[2].Kill()))

	if _, err := Start(t.Context(), Options{Dir: dir}); !errors.Is(err, ErrRunning) {
		t.Errorf("a second start gave %v", err)
	}
	for _, want := range []int{2, 0} {
		if stopped, err := Stop(t.Context(), dir); stopped != want || err != nil {
			t.Errorf("Stop gave %d, %v; want %d", stopped, err, want)
		}
	}
	if slices.ContainsFunc(servers, (*process.Process).Alive) {
		t.Error("a server outlived Stop")
	}
	wantGone(t, dir)
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "dunlin")
	check(t, os.WriteFile(broken, []byte(`#!/bin/sh
case $1 in
core) echo "no such keyspace"; exit 1 ;;
edge|tiering) exec tail -f /dev/null ;;
esac
`), 0o700))
	var nodes []*Node
	dir := filepath.Join(t.TempDir(), "cluster")
	_, err := Start(t.Context(), Options{
		Dir: dir, Binary: broken, Env: []string{"DUNLIN_CASSANDRA=unused", "DUNLIN_REDIS=unused"},
		Configure: func(node *Node) { nodes = append(nodes, node) },
	})
	if err == nil || !strings.Contains(err.Error(), "no such keyspace") {
		t.Errorf("got %v, want the core's log", err)
	}
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node *Node) bool { return node.Alive() }) {
		t.Errorf("of %d nodes, one outlived the start", len(nodes))
	}
	wantGone(t, dir)
}

func TestServingNeedsEveryNodeAndShard(t *testing.T) {
	nodes, err := planNodes()
	check(t, err)
	for want, spoil := range map[string]func(*protocol.Status){
		"":                  func(*protocol.Status) {},
		"has not joined":    func(s *protocol.Status) { s.Nodes = s.Nodes[1:] },
		"is starting":       func(s *protocol.Status) { s.Nodes[3].State = protocol.NodeStarting },
		"reports no shards": func(s *protocol.Status) { s.Shards = s.Shards[:1] },
		"has no owner":      func(s *protocol.Status) { s.Shards[1].Owner = "" },
	} {
		status := protocol.Status{Shards: []protocol.ShardStatus{{Region: HomeRegion, Owner: "a"}, {Region: OtherRegion, Owner: "b"}}}
		for _, node := range nodes {
			status.Nodes = append(status.Nodes, protocol.NodeStatus{Name: node.Name, State: protocol.NodeServing})
		}
		spoil(&status)
		if err := checkServing(status, nodes); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
