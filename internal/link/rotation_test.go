package link

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/internal/secretfile"
	"github.com/dunlin-im/dunlin/protocol"
)

// rotating is a node with its own copy of its folder, as on a machine of its own.
type rotating struct {
	Config
	t            *testing.T
	source, copy string
	loaded       warnings
}

// onlyLoads passes on the lines that say that credentials were loaded.
type onlyLoads struct{ warnings }

func (o onlyLoads) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "loaded new credentials") {
		return o.warnings.Write(line)
	}
	return len(line), nil
}

func startRotating(t *testing.T, dir string, node gossip.Node, seeds ...string) *rotating {
	linktest.Must(t, pki.Init(dir, []pki.Node{{Name: node.Name, Role: node.Role}}))
	r := &rotating{t: t, source: filepath.Join(dir, node.Name), copy: t.TempDir(), loaded: make(warnings, 100)}
	r.copyFolder()
	credentials, err := pki.Load(r.copy)
	linktest.Must(t, err)
	members, err := gossip.Join(t.Context(), gossip.Config{
		Self: node, Bind: linktest.AnyPort, Seeds: seeds, Credentials: credentials, ProbeInterval: 100 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(onlyLoads{r.loaded}, nil)),
	})
	linktest.Must(t, err)
	t.Cleanup(members.Close)
	r.Config = Config{Gossip: members, Credentials: credentials, Silence: 4 * time.Second}.WithDefaults()
	return r
}

// copyFolder replaces one file after another, the gossip key last.
func (r *rotating) copyFolder() {
	for _, name := range []string{"ca.crt", "node.crt", "node.key", "gossip.key"} {
		content, err := os.ReadFile(filepath.Join(r.source, name))
		linktest.Must(r.t, err)
		linktest.Must(r.t, secretfile.Write(filepath.Join(r.copy, name), content))
	}
}

// takeUp returns once the node has all that its folder now holds.
func (r *rotating) takeUp(rotated pki.Rotated) {
	r.copyFolder()
	want, err := pki.Load(r.source)
	linktest.Must(r.t, err)
	line := fmt.Sprintf("authorities=%[1]d gossip_keys=%[1]d issuer=%s", rotated.Authorities, rotated.Issuer)
	for !strings.Contains(linktest.Receive(r.t, r.loaded), line) || !reflect.DeepEqual(r.Credentials.GossipKeys(), want.GossipKeys()) {
		r.t.Log("the node looked in the middle of the copy")
	}
}

// hears waits until gossip from other gets through.
func (r *rotating) hears(other *rotating) {
	other.Gossip.Update(func(n *gossip.Node) { n.Sessions++ })
	said := other.Gossip.Self()
	linktest.Await(r.t, "gossip comes from "+said.Name, func() bool {
		heard, _ := r.Gossip.Member(said.Name)
		return heard.Sessions == said.Sessions
	})
}

func TestCredentialsRotateUnderTrafficAndShutOutANodeThatIsLeftBehind(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	listener, err := Listen(linktest.AnyPort, nil)
	linktest.Must(t, err)
	coreNode := gossip.Node{Name: "core-1", Role: protocol.NodeCore, RelayAddr: listener.Addr().String()}
	core := startRotating(t, dir, coreNode)
	server := NewServer(core.Config, 1)
	server.Serve(listener, nil, fakeEdges{})
	t.Cleanup(func() { _ = server.Close(t.Context()) })
	edge := startRotating(t, dir, gossip.Node{Name: "edge-1", Role: protocol.NodeEdge}, core.Gossip.Addr())
	stolen := startRotating(t, dir, gossip.Node{Name: "stolen", Role: protocol.NodeEdge}, core.Gossip.Addr())
	linktest.Must(t, os.RemoveAll(stolen.source))
	mesh, stolenMesh := NewMesh(edge.Config, nil), NewMesh(stolen.Config, nil)
	defer mesh.Close()
	defer stolenMesh.Close()
	first, stolenLink := (&rig{t: t}).linked(mesh), (&rig{t: t}).linked(stolenMesh)
	stolenREST := &http.Client{Transport: stolenLink.REST.(*http.Transport).Clone()} // so that it keeps its connection
	passOn := func(client *http.Client) int {
		response, err := client.Get("http://core/v1/channels")
		if err != nil {
			return 0
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	if got := passOn(stolenREST); got != http.StatusTeapot {
		t.Errorf("before the rotation, a REST call got %d", got)
	}

	var traffic sync.WaitGroup
	calling, stopCalling := context.WithCancel(t.Context())
	defer traffic.Wait()
	defer stopCalling()
	traffic.Go(func() {
		for pace := time.Tick(10 * time.Millisecond); calling.Err() == nil; <-pace {
			if _, err := first.Call(calling, MethodAdmit, nil); err != nil && calling.Err() == nil {
				t.Errorf("a call failed: %v", err)
				return
			}
		}
	})
	for _, step := range []pki.Step{pki.StepAdd, pki.StepUse, pki.StepRetire} {
		if step == pki.StepRetire { // which makes old links start again
			stopCalling()
			traffic.Wait()
		}
		rotated, err := pki.Rotate(dir, step)
		linktest.Must(t, err)
		for _, node := range []*rotating{core, edge} {
			node.takeUp(rotated)
			edge.hears(core)
			core.hears(edge)
			socket, err := dialCore(t.Context(), edge.Config, coreNode)
			linktest.Must(t, err)
			_, err = greet(socket, bufio.NewReader(socket), helloFrom(edge.Config))
			abort(socket)
			linktest.Must(t, err)
		}
	}

	linktest.Receive(t, first.Context().Done())
	linktest.Await(t, "the edge has a new link", func() bool {
		_, err := (&rig{t: t}).linked(mesh).Call(t.Context(), MethodAdmit, nil)
		return err == nil
	})
	linktest.Receive(t, stolenLink.Context().Done())
	if got := passOn(stolenREST); got != http.StatusServiceUnavailable {
		t.Errorf("on a connection with the old credentials, a REST call got %d", got)
	}
	if _, _, err := dialLink(t.Context(), stolen.Config, coreNode); err == nil {
		t.Error("the old credentials got a new link")
	}
	linktest.Await(t, "gossip loses the node with the old key", func() bool {
		_, listed := core.Gossip.Member("stolen")
		return !listed
	})
}
