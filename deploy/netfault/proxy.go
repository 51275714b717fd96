// Package netfault puts proxies on loopback between the processes of a local cluster, so
// that a test can cut, delay and reset their links.
package netfault

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

const maxDatagram = 64 << 10

// Path says where a stream or a datagram came to a proxy from.
type Path struct {
	Source, Proxy netip.AddrPort
	Stream        bool
}

// Direction is the way that a packet goes.
type Direction int

// The directions.
const (
	ToTarget Direction = iota
	ToSource
)

// Hop is the network between one source and a proxy's target. It is asked about each packet.
type Hop func(Direction) Condition

// Condition is what a hop does to a packet.
type Condition struct {
	Delay time.Duration
	// Cut loses datagrams and stalls streams, as pulling a cable does.
	Cut bool
	// Reset ends a stream, and loses what it had stalled.
	Reset bool
}

// proxy forwards TCP and UDP from one loopback port to another.
type proxy struct {
	ctx     context.Context
	address netip.AddrPort
	target  string
	route   func(Path) Hop
	running sync.WaitGroup
}

// Forward has address stand in for target until stop is called. route returns the hop from
// a source, or nil to turn it away.
func Forward(address, target string, route func(Path) Hop) (stop func(), _ error) {
	front, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	streams, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	datagrams, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(front))
	if err != nil {
		return nil, errors.Join(err, streams.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{ctx: ctx, address: front, target: target, route: route}
	p.closeAtEnd(streams)
	p.closeAtEnd(datagrams)
	p.running.Go(func() { p.acceptStreams(streams) })
	p.running.Go(func() { p.forwardDatagrams(datagrams) })
	return func() {
		cancel()
		p.running.Wait()
	}, nil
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
	via := p.route(Path{Source: netip.MustParseAddrPort(source.RemoteAddr().String()), Proxy: p.address, Stream: true})
	if via == nil || !p.cross(via, ToTarget) {
		return
	}
	target, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer p.closeAtEnd(target)()
	var back sync.WaitGroup
	back.Go(func() { p.pump(source, target, via, ToSource) })
	p.pump(target, source, via, ToTarget)
	back.Wait()
}

// pump copies one direction. The stream's end has to cross the hop too.
func (p *proxy) pump(to, from net.Conn, via Hop, way Direction) {
	defer to.Close()
	buffer := make([]byte, maxDatagram)
	for {
		n, readErr := from.Read(buffer)
		if !p.cross(via, way) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// cross waits until the hop is whole and its delay has passed. It reports whether the
// packet got across.
func (p *proxy) cross(via Hop, way Direction) bool {
	now := via(way)
	if now.Cut {
		_ = process.Poll(p.ctx, func() (bool, error) { now = via(way); return !now.Cut, nil })
	}
	if now.Delay > 0 {
		select {
		case <-time.After(now.Delay):
		case <-p.ctx.Done():
		}
	}
	return !now.Reset && p.ctx.Err() == nil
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
		via := p.route(Path{Source: source, Proxy: p.address})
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
		p.carry(buffer[:n], via, ToTarget, back.Write)
	}
}

func (p *proxy) returnDatagrams(back net.Conn, front *net.UDPConn, source netip.AddrPort, via Hop) {
	buffer := make([]byte, maxDatagram)
	for {
		n, err := back.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// Any other error says that the target is not running just now.
		if err == nil {
			p.carry(buffer[:n], via, ToSource, func(datagram []byte) (int, error) { return front.WriteToUDPAddrPort(datagram, source) })
		}
	}
}

func (p *proxy) carry(datagram []byte, via Hop, way Direction, write func([]byte) (int, error)) {
	if via(way).Cut {
		return
	}
	datagram = slices.Clone(datagram)
	p.running.Go(func() {
		if p.cross(via, way) {
			_, _ = write(datagram) // datagrams may be lost
		}
	})
}
