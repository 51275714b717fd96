package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// A link begins as an HTTP upgrade, after which each side sends a Hello.
const (
	linkPath        = "/link"
	upgradeToken    = "dunlin-link"
	upgradeHeaders  = "Connection: Upgrade\r\nUpgrade: " + upgradeToken + "\r\n\r\n"
	upgradeRequest  = "GET " + linkPath + " HTTP/1.1\r\nHost: core\r\n" + upgradeHeaders
	upgradeResponse = "HTTP/1.1 101 Switching Protocols\r\n" + upgradeHeaders

	maxHelloBytes = 4 << 10
)

func helloFrom(cfg Config) *wire.Hello {
	self := cfg.Gossip.Self()
	return &wire.Hello{
		LowestVersion: cfg.Versions.Lowest, HighestVersion: cfg.Versions.Highest,
		Name: self.Name, Role: string(self.Role), Region: self.Region, Incarnation: self.Incarnation,
	}
}

// peerFrom says who the peer claims to be, even if no version suits both.
func peerFrom(cfg Config, hello *wire.Hello) (Peer, error) {
	version, err := cfg.Versions.agree(hello)
	return Peer{Name: hello.Name, Role: protocol.NodeRole(hello.Role), Region: hello.Region, Incarnation: hello.Incarnation, Version: version}, err
}

func writeHello(w io.Writer, before string, hello *wire.Hello) error {
	_, err := w.Write(appendMessage([]byte(before), wire.Kind_KIND_HELLO, hello, hello.SizeVT()))
	return err
}

func readHello(r io.Reader) (*wire.Hello, error) {
	header := make([]byte, headerBytes)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	kind, size, err := parseHeader(header, maxHelloBytes)
	if err != nil {
		return nil, err
	}
	if kind != wire.Kind_KIND_HELLO {
		return nil, fmt.Errorf("the first message is %v, not a hello", kind)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	hello := new(wire.Hello)
	return hello, hello.UnmarshalVT(body)
}

// dropWhenWithdrawn ends a link when the peer's authority is withdrawn, unless stop is called first.
func dropWhenWithdrawn(credentials *pki.Credentials, conn *Conn) (stop func() bool) {
	secured, ok := conn.socket.(*tls.Conn)
	if !ok {
		return func() bool { return true }
	}
	state := secured.ConnectionState()
	return context.AfterFunc(credentials.Trust(&state), func() { conn.Drop(pki.ErrWithdrawn) })
}

// dialCore connects to a core's port, and with credentials proves that it is that core.
func dialCore(ctx context.Context, cfg Config, core gossip.Node) (net.Conn, error) {
	if err := pki.CheckAddress(cfg.Credentials, core.RelayAddr); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: cfg.Silence}
	if cfg.Credentials == nil {
		return dialer.DialContext(ctx, "tcp", core.RelayAddr)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: cfg.Credentials.ClientTLS(core.Name)}).DialContext(ctx, "tcp", core.RelayAddr)
}

// dialLink returns a link that is not yet running, and the core's hello.
func dialLink(ctx context.Context, cfg Config, core gossip.Node) (*Conn, *wire.Hello, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Silence)
	defer cancel()
	socket, err := dialCore(ctx, cfg, core)
	if err != nil {
		return nil, nil, err
	}
	keep := context.AfterFunc(ctx, func() { abort(socket) })
	input := bufio.NewReader(socket)
	var peer Peer
	hello, err := greet(socket, input, helloFrom(cfg))
	switch {
	case !keep():
		err = fmt.Errorf("wait for a hello: %w", context.Cause(ctx))
	case err == nil && hello.Name != core.Name:
		err = fmt.Errorf("%s answered in place of %s", hello.Name, core.Name)
	case err == nil:
		peer, err = peerFrom(cfg, hello)
	}
	if err != nil {
		abort(socket)
		return nil, nil, err
	}
	return newConn(cfg, socket, input, peer), hello, nil
}

func greet(socket io.Writer, input *bufio.Reader, ours *wire.Hello) (*wire.Hello, error) {
	if err := writeHello(socket, upgradeRequest, ours); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(input, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("the core answered %s", response.Status)
	}
	return readHello(input)
}
