package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// meter stands a proxy before each core's relay port, and counts the bytes that cores
// send on the links that others open to them.
type meter struct {
	sent    atomic.Int64
	open    context.Context // ends at close
	shut    context.CancelFunc
	running sync.WaitGroup
	// err is why a core has no proxy. It is final once the cluster has started.
	err error
}

func newMeter() *meter {
	m := new(meter)
	m.open, m.shut = context.WithCancel(context.Background())
	return m
}

func (m *meter) close() {
	m.shut()
	m.running.Wait()
}

// intercept makes a core advertise a proxy's address.
func (m *meter) intercept(node *launcher.Node) {
	if node.Role != protocol.NodeCore {
		return
	}
	listener, err := net.Listen("tcp", process.Address(process.Loopback, 0))
	if err != nil {
		m.err = errors.Join(m.err, err)
		return
	}
	context.AfterFunc(m.open, func() { _ = listener.Close() })
	node.Advertise = listener.Addr().String()
	m.running.Go(func() {
		for {
			peer, err := listener.Accept()
			if err != nil {
				return
			}
			m.running.Go(func() { m.forward(peer, node.Listen) })
		}
	})
}

// forward drops a link on any error, and its nodes then open another.
func (m *meter) forward(peer net.Conn, address string) {
	defer peer.Close()
	core, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(m.open, func() { _ = core.Close() })()
	m.running.Go(func() {
		_, _ = io.Copy(core, peer)
		_ = core.Close()
	})
	_, _ = io.Copy(io.MultiWriter(m, peer), core)
}

// Write counts.
func (m *meter) Write(p []byte) (int, error) {
	m.sent.Add(int64(len(p)))
	return len(p), nil
}
