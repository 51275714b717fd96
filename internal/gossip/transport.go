package gossip

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/dunlin-im/dunlin/internal/pki"
)

// freePortAttempts allows for a free TCP port whose UDP twin is taken.
const freePortAttempts = 10

// transport is memberlist's own, except that it guesses no address, asks before it
// sends anywhere, and gives up its exchanges as soon as the node stops.
type transport struct {
	*memberlist.NetTransport
	advertised *net.TCPAddr
	permit     func(address string) error
	running    context.Context
}

func listen(running context.Context, cfg Config) (*transport, error) {
	bind, err := net.ResolveTCPAddr("tcp", cfg.Bind)
	if err != nil {
		return nil, err
	}
	if bind.IP == nil {
		bind.IP = net.IPv4zero
	}
	advertised := &net.TCPAddr{IP: bind.IP, Port: bind.Port}
	if cfg.Advertise != "" {
		if advertised, err = net.ResolveTCPAddr("tcp", cfg.Advertise); err != nil {
			return nil, err
		}
	}
	if advertised.IP == nil || advertised.IP.IsUnspecified() {
		return nil, fmt.Errorf("other nodes cannot dial %s: give an address to advertise", advertised)
	}
	t := &transport{advertised: advertised, running: running}
	t.permit = func(address string) error { return pki.CheckAddress(cfg.Credentials, address) }
	for range freePortAttempts {
		t.NetTransport, err = memberlist.NewNetTransport(&memberlist.NetTransportConfig{
			BindAddrs: []string{bind.IP.String()}, BindPort: bind.Port, Logger: cfg.libraryLogger(),
		})
		if err == nil || bind.Port != 0 {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if advertised.Port == 0 {
		advertised.Port = t.GetAutoBindPort()
	}
	return t, nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.NetTransport.FinalAdvertiseAddr(t.advertised.IP.String(), t.advertised.Port)
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	if err := t.permit(to.Addr); err != nil {
		return time.Time{}, err
	}
	return t.NetTransport.WriteToAddress(packet, to)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if err := t.permit(to.Addr); err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.running, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return exchange{conn, context.AfterFunc(t.running, func() { _ = conn.Close() })}, nil
}

// exchange is a connection that is closed when the node stops.
type exchange struct {
	net.Conn
	release func() bool
}

func (e exchange) Close() error {
	e.release()
	return e.Conn.Close()
}
