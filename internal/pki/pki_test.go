package pki

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func mustMake(t *testing.T, dir, name string, role protocol.NodeRole) *Credentials {
	t.Helper()
	if err := Init(dir, []Node{{name, role}}); err != nil {
		t.Fatal(err)
	}
	c, err := Load(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestInitAddsAndNeverOverwrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	first := mustMake(t, dir, "core-1", protocol.NodeCore)
	edge := mustMake(t, dir, "edge-1", protocol.NodeEdge)
	again := mustMake(t, dir, "core-1", protocol.NodeCore)
	if !first.current.Load().files.equal(again.current.Load().files) || !bytes.Equal(first.GossipKeys()[0], edge.GossipKeys()[0]) {
		t.Error("running Init again changed what was there")
	}
	if edge.Name != "edge-1" || edge.Role != protocol.NodeEdge {
		t.Errorf("loaded the %s %s", edge.Role, edge.Name)
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "edge-1"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if want := []string{caCertFile, gossipKeyFile, nodeCertFile, nodeKeyFile}; !slices.Equal(names, want) {
		t.Errorf("a node's folder holds %v, want %v", names, want)
	}
	for _, bad := range []Node{{"core-1", protocol.NodeEdge}, {"../up", protocol.NodeCore}, {"", protocol.NodeCore}, {"both", protocol.NodeEmbedded}} {
		if Init(dir, []Node{bad}) == nil {
			t.Errorf("Init accepted %+v", bad)
		}
	}
	if err := os.Remove(filepath.Join(dir, caKeyFile)); err != nil {
		t.Fatal(err)
	}
	if Init(dir, []Node{{"core-2", protocol.NodeCore}}) == nil {
		t.Error("Init made a second authority beside the remains of the first")
	}
}

// handshake returns who the server took the client for.
func handshake(server, client *tls.Config) (Node, error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		return Node{}, err
	}
	defer listener.Close()
	dialled := make(chan error, 1)
	go func() {
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err == nil {
			_, err = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
		dialled <- err
	}()
	var conn net.Conn
	if conn, err = listener.Accept(); err != nil {
		return Node{}, err
	}
	err = conn.(*tls.Conn).Handshake()
	state := conn.(*tls.Conn).ConnectionState()
	_ = conn.Close()
	if err := errors.Join(err, <-dialled); err != nil {
		return Node{}, err
	}
	return PeerOf(&state)
}

func TestPeersAreKnownByNameAndRole(t *testing.T) {
	ours := t.TempDir()
	core, edge := mustMake(t, ours, "core-1", protocol.NodeCore), mustMake(t, ours, "edge-1", protocol.NodeEdge)
	stranger := mustMake(t, t.TempDir(), "core-1", protocol.NodeCore)
	if peer, err := handshake(core.ServerTLS(), edge.ClientTLS("core-1")); err != nil || peer != (Node{"edge-1", protocol.NodeEdge}) {
		t.Fatalf("an edge dialling its core was taken for %+v, %v", peer, err)
	}
	trusting, anonymous := stranger.ClientTLS("core-1"), edge.ClientTLS("core-1")
	trusting.RootCAs, anonymous.Certificates = core.current.Load().pool, nil
	welcoming := stranger.current.Load().serverTLS()
	welcoming.ClientCAs = core.current.Load().pool
	for name, pair := range map[string][2]*tls.Config{
		"a stranger dials":             {core.ServerTLS(), trusting},
		"a client has no certificate":  {core.ServerTLS(), anonymous},
		"a stranger answers":           {welcoming, edge.ClientTLS("core-1")},
		"an edge answers as a core":    {edge.ServerTLS(), core.ClientTLS("edge-1")},
		"one core answers for another": {core.ServerTLS(), edge.ClientTLS("core-2")},
	} {
		if _, err := handshake(pair[0], pair[1]); err == nil {
			t.Errorf("%s, and is accepted", name)
		}
	}
}

func TestCheckAddress(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:0": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example:1": false,
	} {
		err := CheckAddress(nil, address)
		if (err == nil) != loopback {
			t.Errorf("%s without credentials: %v", address, err)
		}
		if err != nil && (!strings.Contains(err.Error(), "dunlin cluster init") || !strings.Contains(err.Error(), "--credentials")) {
			t.Errorf("%q does not say what to do", err)
		}
		if err := CheckAddress(&Credentials{}, address); err != nil {
			t.Errorf("%s with credentials: %v", address, err)
		}
	}
}
