package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const echo Method = 1

type fakeEdges struct{}

func (fakeEdges) ServeHTTP(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
func (fakeEdges) Link(*Conn) (Receiver, error)                     { return ignore{}, nil }
func (fakeEdges) Admit(r *Request)                                 { r.Reply(nil, nil) }

// rig is one core behind a cable. It answers echo, and leaves other calls to the test.
type rig struct {
	t        *testing.T
	cluster  *linktest.Cluster
	silence  time.Duration
	node     gossip.Node
	server   *Server
	cable    *linktest.Cable
	requests chan *Request
}

func newRig(t *testing.T, silence time.Duration) *rig {
	t.Parallel()
	r := &rig{t: t, cluster: linktest.NewCluster(t), silence: silence, requests: make(chan *Request, 1000)}
	r.node = gossip.Node{Name: "core-1", Role: protocol.NodeCore, Region: "eu"}
	listener, err := Listen(linktest.AnyPort, r.cluster.Credentials(r.node))
	linktest.Must(t, err)
	r.cable = linktest.NewCable(t, listener.Addr().String())
	r.node.RelayAddr = r.cable.Addr()
	r.server = NewServer(r.join(r.node), 32)
	r.server.Serve(listener, func(request *Request) {
		if request.Method == echo {
			request.Reply(request.Body, nil)
		} else {
			r.requests <- request
		}
	}, fakeEdges{})
	t.Cleanup(func() { _ = r.server.Close(t.Context()) })
	return r
}

func (r *rig) join(node gossip.Node) Config {
	return Config{Gossip: r.cluster.Join(node), Credentials: r.cluster.Credentials(node), Silence: r.silence}.WithDefaults()
}

func (r *rig) dial(role protocol.NodeRole) (*Mesh, Core) {
	mesh := NewMesh(r.join(gossip.Node{Name: "other-" + string(role), Role: role}), nil)
	r.t.Cleanup(mesh.Close)
	return mesh, r.linked(mesh)
}

func (r *rig) linked(mesh *Mesh) Core {
	r.t.Helper()
	var cores []Core
	linktest.Await(r.t, "the core is linked", func() bool { cores = mesh.Cores(); return len(cores) == 1 })
	return cores[0]
}

func startCall(core Core, body ...byte) <-chan error {
	failed := make(chan error, 1)
	core.Start(2, body, func(_ []byte, err error) { failed <- err })
	return failed
}

func TestCallsKeepOrderAndErrors(t *testing.T) {
	r := newRig(t, 0)
	_, core := r.dial(protocol.NodeCore)
	var outcomes []<-chan error
	for i := range byte(20) {
		outcomes = append(outcomes, startCall(core, bytes.Repeat([]byte{i}, 1+int(i%2)*2*maxExpressBytes)...))
	}
	refusal := &protocol.Error{Code: protocol.CodeNotAMember, Detail: "no", Status: http.StatusForbidden, RetryAfterMS: 7}
	for i, outcome := range outcomes {
		request := linktest.Receive(t, r.requests)
		if int(request.Body[0]) != i || request.From.Name != "other-core" || request.From.Role != protocol.NodeCore {
			t.Fatalf("call %d was number %d, from %+v", i, request.Body[0], request.From)
		}
		want := []error{nil, refusal, errors.New("not for clients")}[i%3]
		request.Reply(nil, want)
		if got := linktest.Receive(t, outcome); !reflect.DeepEqual(got, want) {
			t.Errorf("call %d failed with %#v, want %#v", i, got, want)
		}
	}
}

func TestLargestBodyCrossesAndALargerIsRefused(t *testing.T) {
	_, core := newRig(t, 0).dial(protocol.NodeCore)
	body := bytes.Repeat([]byte("0123456789abcdef"), MaxBodyBytes/16)
	if reply, err := core.Call(t.Context(), echo, body); err != nil || !bytes.Equal(reply, body) {
		t.Errorf("got %d bytes, %v", len(reply), err)
	}
	if _, err := core.Call(t.Context(), echo, make([]byte, MaxBodyBytes+1)); !protocol.HasCode(err, protocol.CodeTooLarge) {
		t.Errorf("a larger body: %v", err)
	}
}

func TestSilentCoreIsDroppedAndRedialled(t *testing.T) {
	r := newRig(t, 800*time.Millisecond)
	mesh, core := r.dial(protocol.NodeCore)
	r.cable.Stall()
	if err := linktest.Receive(t, startCall(core)); !errors.Is(err, ErrDown) || !errors.Is(err, errSilent) || len(mesh.Cores()) > 0 {
		t.Fatalf("the call failed with %v, and %d cores are listed", err, len(mesh.Cores()))
	}
	if _, err := core.Call(t.Context(), echo, nil); !errors.Is(err, ErrDown) {
		t.Errorf("a call on the dropped link: %v", err)
	}
	r.cable.Mend()
	_, err := r.linked(mesh).Call(t.Context(), echo, nil)
	linktest.Must(t, err)
}

func TestStateSpreadsAndGoodbyeComesLast(t *testing.T) {
	r := newRig(t, 0)
	mesh, core := r.dial(protocol.NodeCore)
	if core.State != protocol.NodeStarting || core.Region != "eu" || core.Shards != 32 {
		t.Errorf("linked to %+v", core)
	}
	changed := mesh.Changed()
	r.server.SetState(protocol.NodeServing)
	linktest.Receive(t, changed)
	linktest.Await(t, "the core serves, at some distance", func() bool { return r.linked(mesh).State == protocol.NodeServing && core.RTT() > 0 })

	answered, unanswered := startCall(core), startCall(core)
	linktest.Receive(t, r.requests).Reply(make([]byte, 4*defaultWindowBytes), nil)
	linktest.Must(t, r.server.Close(t.Context()))
	linktest.Must(t, linktest.Receive(t, answered))
	if err := linktest.Receive(t, unanswered); !errors.Is(err, ErrDown) || !errors.Is(err, ErrGoodbye) {
		t.Errorf("the unanswered call failed with %v", err)
	}
}

func TestEachRoleGetsOnlyItsOwnServices(t *testing.T) {
	r := newRig(t, 0)
	_, asEdge := r.dial(protocol.NodeEdge)
	_, asCore := r.dial(protocol.NodeCore)
	if _, err := asEdge.Call(t.Context(), echo, nil); !protocol.HasCode(err, protocol.CodeForbidden) {
		t.Errorf("an edge's call of a core's method: %v", err)
	}
	_, err := asEdge.Call(t.Context(), MethodAdmit, nil)
	linktest.Must(t, err)
	for want, caller := range map[int]Core{http.StatusTeapot: asEdge, http.StatusForbidden: asCore} {
		response, err := (&http.Client{Transport: caller.REST}).Get("http://core/v1/channels")
		linktest.Must(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("a REST call got %s, want %d", response.Status, want)
		}
	}
}

func TestHandshakeRefusals(t *testing.T) {
	r := newRig(t, 0)
	node := gossip.Node{Name: "edge-1", Role: protocol.NodeEdge}
	edge := r.join(node)
	stranger, plain := edge, edge
	stranger.Credentials, plain.Credentials = linktest.NewCluster(t).Credentials(node), nil
	for name, cfg := range map[string]Config{"a stranger": stranger, "plaintext": plain} {
		if _, _, err := dialLink(t.Context(), cfg, r.node); err == nil {
			t.Errorf("%s got a link", name)
		}
	}
	for name, spoil := range map[string]func(*wire.Hello){
		"an edge that says it is a core": func(h *wire.Hello) { h.Role = string(protocol.NodeCore) },
		"an edge under another's name":   func(h *wire.Hello) { h.Name = "edge-2" },
		"another version":                func(h *wire.Hello) { h.LowestVersion += 100 },
	} {
		socket, err := dialCore(t.Context(), edge, r.node)
		linktest.Must(t, err)
		hello := helloFrom(edge)
		spoil(hello)
		linktest.Must(t, writeHello(socket, upgradeRequest, hello))
		answer, _ := io.ReadAll(socket)
		rest := bytes.NewReader(bytes.TrimPrefix(answer, []byte(upgradeResponse)))
		if _, _ = readHello(rest); rest.Len() > 0 {
			t.Errorf("%s got a link", name)
		}
		abort(socket)
	}
}

func TestPlaintextLinkOnLoopback(t *testing.T) {
	t.Parallel()
	listener, err := Listen(linktest.AnyPort, nil)
	linktest.Must(t, err)
	node := gossip.Node{Name: "core-1", Role: protocol.NodeCore, RelayAddr: listener.Addr().String()}
	cluster := linktest.NewCluster(t)
	server := NewServer(Config{Gossip: cluster.Join(node)}, 1)
	server.Serve(listener, nil, fakeEdges{})
	defer server.Close(context.WithoutCancel(t.Context()))
	mesh := NewMesh(Config{Gossip: cluster.Join(gossip.Node{Name: "edge-1", Role: protocol.NodeEdge})}, nil)
	defer mesh.Close()
	_, err = (&rig{t: t}).linked(mesh).Call(t.Context(), MethodAdmit, nil)
	linktest.Must(t, err)
}
