//go:build cluster

package clustertest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

const maxDatagram = 64 << 10

// path says where a stream or a datagram came to a proxy from.
type path struct {
	source, proxy netip.AddrPort
	stream        bool
}

// hop is the network between one source and a proxy's target. It is asked about each
// packet, in each direction.
type hop func() condition

type condition struct {
	delay time.Duration
	// cut loses datagrams and stalls streams, as pulling a cable does.
	cut bool
	// reset ends a stream, and loses what it had stalled.
	reset bool
}

// proxy forwards TCP and UDP from one loopback port to another until the test ends.
type proxy struct {
	ctx     context.Context
	address netip.AddrPort
	target  string
	// route returns the hop from a source, or nil to turn it away.
	route   func(path) hop
	running sync.WaitGroup
}

// startProxy returns the address that stands in for target.
func startProxy(t *testing.T, target string, route func(path) hop) string {
	t.Helper()
	address := process.Address(process.Loopback, must(process.FreePorts(1, process.Loopback))(t)[0])
	p := &proxy{ctx: t.Context(), address: netip.MustParseAddrPort(address), target: target, route: route}
	t.Cleanup(p.running.Wait)
	streams := must(net.Listen("tcp", address))(t)
	p.closeAtEnd(streams)
	datagrams := must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(p.address)))(t)
	p.closeAtEnd(datagrams)
	p.running.Go(func() { p.acceptStreams(streams) })
	p.running.Go(func() { p.forwardDatagrams(datagrams) })
	return address
}

func (p *proxy) closeAtEnd(socket io.Closer) (cancel func() bool) {
	return context.AfterFunc(p.ctx, func() { _ = socket.Close() })
}

func (p *proxy) acceptStreams(listener net.Listener) {
	for {
		source, err := listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.forwardStream(source) })
	}
}

func (p *proxy) forwardStream(source net.Conn) {
	defer source.Close()
	defer p.closeAtEnd(source)()
	via := p.route(path{source: netip.MustParseAddrPort(source.RemoteAddr().String()), proxy: p.address, stream: true})
	if via == nil || !p.cross(via) {
		return
	}
	target, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer p.closeAtEnd(target)()
	var back sync.WaitGroup
	back.Go(func() { p.pump(source, target, via) })
	p.pump(target, source, via)
	back.Wait()
}

// pump copies one direction. The stream's end has to cross the hop too.
func (p *proxy) pump(to, from net.Conn, via hop) {
	defer to.Close()
	buffer := make([]byte, maxDatagram)
	for {
		n, readErr := from.Read(buffer)
		if !p.cross(via) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// cross waits until the hop is whole and its delay has passed. It reports whether the
// packet got across.
func (p *proxy) cross(via hop) bool {
	now := via()
	if now.cut {
		_ = process.Poll(p.ctx, func() (bool, error) { now = via(); return !now.cut, nil })
	}
	select {
	case <-time.After(now.delay):
		return !now.reset && p.ctx.Err() == nil
	case <-p.ctx.Done():
		return false
	}
}

// forwardDatagrams gives each source its own socket to the target, as a NAT does.
func (p *proxy) forwardDatagrams(front *net.UDPConn) {
	backs := map[netip.AddrPort]net.Conn{}
	buffer := make([]byte, maxDatagram)
	for {
		n, source, err := front.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		via := p.route(path{source: source, proxy: p.address})
		if via == nil {
			continue
		}
		back := backs[source]
		if back == nil {
			if back, err = net.Dial("udp", p.target); err != nil {
				continue
			}
			backs[source] = back
			p.closeAtEnd(back)
			p.running.Go(func() { p.returnDatagrams(back, front, source, via) })
		}
		p.carry(buffer[:n], via, back.Write)
	}
}

func (p *proxy) returnDatagrams(back net.Conn, front *net.UDPConn, source netip.AddrPort, via hop) {
	buffer := make([]byte, maxDatagram)
	for {
		n, err := back.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// Any other error says that the target is not running just now.
		if err == nil {
			p.carry(buffer[:n], via, func(datagram []byte) (int, error) { return front.WriteToUDPAddrPort(datagram, source) })
		}
	}
}

func (p *proxy) carry(datagram []byte, via hop, write func([]byte) (int, error)) {
	if via().cut {
		return
	}
	datagram = slices.Clone(datagram)
	p.running.Go(func() {
		if p.cross(via) {
			_, _ = write(datagram) // datagrams may be lost
		}
	})
}
