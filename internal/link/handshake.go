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

func helloFrom(self gossip.Node) *wire.Hello {
	return &wire.Hello{
		Version: wire.Version_VERSION_CURRENT,
		Name:    self.Name, Role: string(self.Role), Region: self.Region, Incarnation: self.Incarnation,
	}
}

func peerFrom(hello *wire.Hello) Peer {
	return Peer{Name: hello.Name, Role: protocol.NodeRole(hello.Role), Region: hello.Region, Incarnation: hello.Incarnation}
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

func checkVersion(hello *wire.Hello) error {
	if hello.Version != wire.Version_VERSION_CURRENT {
		return fmt.Errorf("%s speaks version %d of the relay protocol, and this node %d", hello.Name, hello.Version, wire.Version_VERSION_CURRENT)
	}
	return nil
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
	hello, err := greet(socket, input, cfg.Gossip.Self())
	switch {
	case !keep():
		err = fmt.Errorf("wait for a hello: %w", context.Cause(ctx))
	case err == nil && hello.Name != core.Name:
		err = fmt.Errorf("%s answered in place of %s", hello.Name, core.Name)
	}
	if err != nil {
		abort(socket)
		return nil, nil, err
	}
	return newConn(cfg, socket, input, peerFrom(hello)), hello, nil
}

func greet(socket io.Writer, input *bufio.Reader, self gossip.Node) (*wire.Hello, error) {
	if err := writeHello(socket, upgradeRequest, helloFrom(self)); err != nil {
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
	hello, err := readHello(input)
	if err != nil {
		return nil, err
	}
	return hello, checkVersion(hello)
}
