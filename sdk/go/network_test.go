package dunlin_test

import (
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// nat relays UDP as a home router does, from one port of its own for each client address.
type nat struct {
	front   net.PacketConn
	server  net.Addr
	running sync.WaitGroup

	mu       sync.Mutex // guards the fields below
	mappings map[string]net.PacketConn
	blocked  map[string]bool
}

func newNAT(f *fakeServer) *nat {
	n := &nat{
		front: must(net.ListenPacket("udp", "127.0.0.1:0")), server: f.udp,
		mappings: map[string]net.PacketConn{}, blocked: map[string]bool{},
	}
	var outbound sync.WaitGroup
	outbound.Go(func() { relay(n.front, n.forward) })
	f.t.Cleanup(func() {
		n.front.Close()
		outbound.Wait()
		n.forget(false)
		n.running.Wait()
	})
	f.advertiseUDP(n.front.LocalAddr())
	return n
}

func relay(from net.PacketConn, pass func(packet []byte, sender net.Addr)) {
	packet := make([]byte, 2048)
	for {
		size, sender, err := from.ReadFrom(packet)
		if err != nil {
			return
		}
		pass(packet[:size], sender)
	}
}

func (n *nat) forward(packet []byte, client net.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.blocked[client.String()] {
		return
	}
	back := n.mappings[client.String()]
	if back == nil {
		back = must(net.ListenPacket("udp", "127.0.0.1:0"))
		n.mappings[client.String()] = back
		n.running.Go(func() { relay(back, func(packet []byte, _ net.Addr) { _, _ = n.front.WriteTo(packet, client) }) })
	}
	_, _ = back.WriteTo(packet, n.server)
}

// forget drops every mapping. With block, those client addresses get no new one.
func (n *nat) forget(block bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for client, back := range n.mappings {
		back.Close()
		n.blocked[client] = block
	}
	clear(n.mappings)
}

// wantOneHello checks that the first socket is still the one in use.
func wantOneHello(f *fakeServer, conn *dunlin.Conn, p *peer) {
	f.t.Helper()
	f.roundTrip(conn, p)
	if status := conn.Status(); status.Connects != 1 || len(f.sockets) != 0 {
		f.t.Fatalf("the client reconnected: %+v", status)
	}
}

func TestNetworkChangedMovesTheSession(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{Transport: dunlin.WebTransport})
	for moves := 1; moves <= 10; moves++ {
		before := p.remote().String()
		conn.NetworkChanged()
		next(f, conn, func(status dunlin.Status) bool { return status.Migrations == moves })
		for p.remote().String() == before {
			wantOneHello(f, conn, p)
		}
	}
	wantOneHello(f, conn, p)
}

func TestTheSessionOutlastsANATRebinding(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	router := newNAT(f)
	conn, p := f.connect(dunlin.Options{Transport: dunlin.WebTransport})
	wantOneHello(f, conn, p)
	router.forget(false)
	p.messages(6, 8)
	wantOneHello(f, conn, p)
	f.wantEvents(conn, 6, 8)
}

func TestAPathThatGoesQuietIsLeftWithoutReconnecting(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	router := newNAT(f)
	conn, p := f.connect(dunlin.Options{Transport: dunlin.WebTransport, Patience: 3 * time.Second})
	wantOneHello(f, conn, p)
	router.forget(true)
	wantOneHello(f, conn, p)
	if conn.Status().Migrations == 0 {
		t.Error("the client did not move")
	}
}

func TestAutoFallsBackWhenUDPIsBlocked(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	blackHole := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer blackHole.Close()
	f.advertiseUDP(blackHole.LocalAddr())
	conn, _ := f.connect(dunlin.Options{})
	if status := conn.Status(); status.Transport != dunlin.WebSocket {
		t.Errorf("status = %+v", status)
	}
}

func TestAutoTakesWebTransportWhenItWorks(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	edge := *f.edge.Load()
	edge.WebSocketURL += "/nothing-here"
	f.edge.Store(&edge)
	conn, _ := f.connect(dunlin.Options{})
	if status := conn.Status(); status.Transport != dunlin.WebTransport {
		t.Errorf("status = %+v", status)
	}
}

func TestOnlyAPinnedCertificateIsTrustedAndPinsAreFetchedAgain(t *testing.T) {
	t.Parallel()
	for want, pins := range map[string][]protocol.CertificateHash{
		"not one that /v1/edges lists": {{Algorithm: protocol.HashSHA256, Value: make([]byte, 32)}},
		"x509":                         nil,
	} {
		f := newFakeServer(t)
		right := f.edge.Load()
		wrong := *right
		wrong.CertificateHashes = pins
		f.edge.Store(&wrong)
		conn := f.start(dunlin.Config{}, dunlin.Options{Transport: dunlin.WebTransport})
		status := next(f, conn, func(status dunlin.Status) bool { return status.Err != nil })
		if !strings.Contains(status.Err.Error(), want) || len(f.sockets) != 0 {
			t.Errorf("the attempt failed with %v, want %q", status.Err, want)
		}
		f.edge.Store(right)
		f.accept()
	}
}
