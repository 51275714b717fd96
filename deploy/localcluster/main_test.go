//go:build cluster

package main

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// It does what make cluster does, and then knows the cluster only by its manifest.
func TestStartUseAndStop(t *testing.T) {
	const secret = "a-secret-that-the-user-chose-for-tokens"
	t.Setenv("DUNLIN_TOKEN_SECRET", secret)
	t.Setenv("DUNLIN_LISTEN", "127.0.0.1:7420")
	folder := folderFlag{Dir: filepath.Join(t.TempDir(), "cluster")}
	var command cli
	_, err := kong.Must(&command).Parse([]string{"start", "--dir", folder.Dir})
	check(t, err)
	start, stop := &command.Start, &stopCommand{folder}
	defer func() { check(t, stop.Run(t.Context(), io.Discard)) }()
	var said strings.Builder
	check(t, start.Run(t.Context(), &said))
	if strings.Contains(said.String(), secret) || !strings.Contains(said.String(), "Ignoring DUNLIN_LISTEN") {
		t.Errorf("it said:\n%s", &said)
	}
	if err := start.Run(t.Context(), io.Discard); !errors.Is(err, launcher.ErrRunning) {
		t.Errorf("a second start gave %v", err)
	}

	text, err := os.ReadFile(filepath.Join(folder.Dir, "cluster.json"))
	check(t, err)
	var manifest launcher.Manifest
	check(t, json.Unmarshal(text, &manifest))
	if first, second := manifest.Nodes[0], manifest.Nodes[1]; manifest.TokenSecret != secret ||
		first.Role != protocol.NodeCore || second.Role != protocol.NodeCore || first.Region != second.Region {
		t.Errorf("the manifest is %s", text)
	}
	signed, err := token.Sign([]byte(secret), protocol.Identity{User: "backend", Role: protocol.RoleServer}, time.Now().Add(time.Hour))
	check(t, err)
	for _, node := range manifest.Nodes {
		if node.Role != protocol.NodeEdge {
			continue
		}
		client, err := dunlin.New(dunlin.Config{URL: node.URL, Token: signed, StayOnURL: true})
		check(t, err)
		_, err = client.CreateChannel(t.Context(), protocol.CreateChannelRequest{Kind: protocol.KindPublic, ID: node.Region, Region: node.Region})
		check(t, err)
	}

	servers, err := process.Running(folder.Dir)
	check(t, err)
	if len(servers) != len(manifest.Nodes)+5 {
		t.Fatalf("%d servers run, want the nodes, Cassandra, Redis, SeaweedFS, Elasticsearch and Kafka", len(servers))
	}
	check(t, stop.Run(t.Context(), io.Discard))
	if _, err := os.Stat(folder.Dir); !errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(servers, (*process.Process).Alive) {
		t.Errorf("a server or the folder is left behind: %v", err)
	}
}
