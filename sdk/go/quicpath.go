package dunlin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// maxSockets bounds the UDP sockets of one QUIC connection. Closing any that it has
// used would end it, so all stay open; past the bound a move becomes a reconnection.
const maxSockets = 32

// quicPath is a QUIC connection that can move from one UDP socket to another.
type quicPath struct {
	conn *quic.Conn

	// Only the watchdog uses these two.
	route             // as at the last move
	active *quic.Path // nil on the handshake's path

	mu      sync.Mutex // guards the fields below
	sockets []*quic.Transport
	closed  bool
}

func dialQUIC(ctx context.Context, host, port string, tlsConfig *tls.Config, config *quic.Config) (*quicPath, error) {
	p := new(quicPath)
	if err := p.resolve(ctx, host, port); err != nil {
		return nil, err
	}
	transport, err := p.openSocket()
	if err != nil {
		return nil, err
	}
	if p.conn, err = transport.Dial(ctx, net.UDPAddrFromAddrPort(p.remote), tlsConfig, config); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// resolve picks the first of a host's addresses that has a route, IPv4 first,
// since that is where a server on "localhost" listens.
func (p *quicPath) resolve(ctx context.Context, host, port string) error {
	number, err := net.DefaultResolver.LookupPort(ctx, "udp", port)
	if err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return err
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return cmp.Compare(a.Unmap().BitLen(), b.Unmap().BitLen()) })
	for _, address := range addresses {
		if p.route, err = findRoute(netip.AddrPortFrom(address.Unmap(), uint16(number))); err == nil {
			break
		}
	}
	return err
}

func (p *quicPath) openSocket() (*quic.Transport, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, net.ErrClosed
	}
	if len(p.sockets) >= maxSockets {
		return nil, errors.New("the connection has moved too often")
	}
	local := new(net.UDPAddr)
	if p.remote.Addr().IsLoopback() {
		local.IP = p.source.AsSlice() // nothing beyond this machine needs to reach it
	}
	conn, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, err
	}
	transport := &quic.Transport{Conn: udpSocket{conn, conn}}
	p.sockets = append(p.sockets, transport)
	return transport, nil
}

// move proves that the server answers on a new socket, and then switches to it.
func (p *quicPath) move(ctx context.Context) (err error) {
	if p.route, err = findRoute(p.remote); err != nil {
		return err
	}
	transport, err := p.openSocket()
	if err != nil {
		return err
	}
	path, err := p.conn.AddPath(transport)
	if err != nil {
		return err
	}
	if err = path.Probe(ctx); err == nil {
		// quic-go's switch takes no lock, and races with the one read of the state that
		// HTTP/3 makes at the start. Taking that lock here puts the two in order.
		p.conn.ConnectionState()
		err = path.Switch()
	}
	if err == nil {
		p.active, path = path, p.active
	}
	if path != nil {
		// The path not in use gives its connection id back, for a later move.
		_ = path.Close()
	}
	return err
}

func (p *quicPath) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.conn != nil {
		_ = p.conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
	}
	for _, transport := range p.sockets {
		_ = transport.Close()
		_ = transport.Conn.Close()
	}
	p.sockets = nil
}

// udpSocket hides a socket's file descriptor from quic-go, which would otherwise
// inspect the buffers and log a warning if they are smaller than a bulk transfer
// wants. Chat needs neither those buffers nor the batching that is given up.
type udpSocket struct {
	net.PacketConn
	udp *net.UDPConn
}

func (s udpSocket) SetReadBuffer(bytes int) error {
	_ = s.udp.SetReadBuffer(bytes)
	return nil
}

func (s udpSocket) SetWriteBuffer(bytes int) error {
	_ = s.udp.SetWriteBuffer(bytes)
	return nil
}

// WriteTo treats a failure as a lost packet. Between two networks there is no route
// for a moment, and quic-go would end the connection over it.
func (s udpSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	if _, err := s.udp.WriteTo(packet, to); errors.Is(err, net.ErrClosed) {
		return 0, err
	}
	return len(packet), nil
}
