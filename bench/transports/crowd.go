package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	parallelDials = 16
	// keepAlive is within the library's default idle timeout, which the baseline has.
	keepAlive = 20 * time.Second
)

// crowd is the clients. Each has a QUIC connection of its own, but all share one UDP
// socket, so that one core can keep up with the server's.
type crowd struct {
	socket    *quic.Transport
	members   []*member // group after group
	groupSize int
	readers   sync.WaitGroup
	tally     tally
}

type member struct {
	user, channelID string
	conn            *quic.Conn
	stream          *webtransport.Stream
}

func newCrowd(ctx context.Context, s server, sessions, groupSize int) (*crowd, error) {
	c := &crowd{groupSize: groupSize}
	c.tally.started = time.Now()
	c.tally.ledger = order.NewLedger(order.Rules{Echo: true, Consecutive: true}, slices.Repeat([]int{groupSize}, sessions/groupSize), 0)
	for users := range slices.Chunk(target.Users(sessions), groupSize) {
		id, err := s.createGroup(ctx, users)
		if err != nil {
			return nil, err
		}
		for _, user := range users {
			c.members = append(c.members, &member{user: user, channelID: id})
		}
	}
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	c.socket = &quic.Transport{Conn: udp}
	return c, err
}

func (c *crowd) close() {
	_ = c.socket.Close()
	_ = c.socket.Conn.Close()
	c.readers.Wait()
}

func (c *crowd) connect(ctx context.Context, s server) error {
	address, err := net.ResolveUDPAddr("udp", s.address)
	if err != nil {
		return err
	}
	return command.Each(ctx, len(c.members), parallelDials, func(ctx context.Context, i int) error {
		m := c.members[i]
		token, err := s.token(m.user, m.channelID)
		if err != nil {
			return err
		}
		if err := m.dial(ctx, c.socket, address); err != nil {
			return fmt.Errorf("open a session: %w", err)
		}
		if err := m.send(&protocol.HelloFrame{Header: protocol.Header{Type: protocol.TypeHello}, Token: token, Device: m.user}); err != nil {
			return err
		}
		frames := bufio.NewScanner(m.stream)
		if !frames.Scan() || !wire.Is(frames.Bytes(), protocol.TypeReady) {
			return fmt.Errorf("sign in: %w", wire.Refusal(frames.Bytes()))
		}
		c.readers.Go(func() { c.tally.fail(fmt.Errorf("%s: %w", m.user, c.read(i, frames))) })
		return nil
	})
}

func (m *member) dial(ctx context.Context, socket *quic.Transport, address net.Addr) error {
	dialer := &webtransport.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // the server is our own child, on loopback
		DialAddr: func(ctx context.Context, _ string, secure *tls.Config, config *quic.Config) (_ *quic.Conn, err error) {
			config = config.Clone()
			config.KeepAlivePeriod = keepAlive
			m.conn, err = socket.Dial(ctx, address, secure, config)
			return m.conn, err
		},
	}
	_, session, err := dialer.Dial(ctx, "https://"+address.String()+protocol.ConnectPath, nil) //nolint:bodyclose // the body is the session
	if err == nil {
		m.stream, err = session.OpenStreamSync(ctx)
	}
	return err
}

// packets counts those of every connection so far, in both directions.
func (c *crowd) packets() (total uint64) {
	for _, m := range c.members {
		stats := m.conn.ConnectionStats()
		total += stats.PacketsSent + stats.PacketsReceived
	}
	return total
}

func (m *member) send(frame any) error {
	line, err := protocol.AppendFrame(nil, frame)
	if err == nil {
		_, err = m.stream.Write(line)
	}
	return err
}

// read returns why the session ended.
func (c *crowd) read(receiver int, frames *bufio.Scanner) error {
	for frames.Scan() {
		switch frame := frames.Bytes(); {
		case wire.Is(frame, protocol.TypeMessage):
			if err := c.tally.received(receiver, frame); err != nil {
				return err
			}
		case wire.Is(frame, protocol.TypeError):
			return wire.Refusal(frame)
		}
	}
	return fmt.Errorf("the session ended: %w", cmp.Or(frames.Err(), io.EOF))
}
