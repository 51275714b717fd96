package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// A killed server sends no word over QUIC, so devices listen for silence more keenly
// than a phone would. That shortens each outage, and changes nothing else. A cluster's
// edges stay up, and its failovers need the usual patience.
const (
	keepAlive  = 2 * time.Second
	patience   = 3 * time.Second
	maxBackoff = time.Second
)

// authorBufferBytes is small because authors never read their events.
const authorBufferBytes = 16 << 10

func transports() []dunlin.Transport {
	return []dunlin.Transport{dunlin.WebTransport, dunlin.WebSocket}
}

func listenerOf(channel *logChannel) string { return "listener-of-" + channel.id }

// connect starts a device. The caller ends it with hangUp.
func (r *replay) connect(user string, edge int, options dunlin.Options) (*dunlin.Conn, error) {
	client, err := r.target.Client(user, protocol.RoleMember, edge)
	if err != nil {
		return nil, err
	}
	options.Device, options.MaxBackoff = string(options.Transport), maxBackoff
	if !r.options.Cluster {
		options.KeepAlive, options.Patience = keepAlive, patience
	}
	conn, err := client.Start(options)
	if err == nil {
		r.tally.opened()
	}
	return conn, err
}

func (r *replay) hangUp(conn *dunlin.Conn) {
	conn.Close()
	r.tally.closed(conn.Status())
}

// play sends a channel's lines while a device on each transport listens, and checks
// what the devices received.
func (r *replay) play(ctx context.Context, channel *logChannel) error {
	var listeners []*listener
	for i, transport := range transports() {
		conn, err := r.connect(listenerOf(channel), channel.index/len(r.target.Regions)+i, dunlin.Options{Transport: transport})
		if err != nil {
			return err
		}
		defer r.hangUp(conn)
		if err := r.step(ctx, conn.WaitReady); err != nil {
			return fmt.Errorf("connect a listener over %s: %w", transport, err)
		}
		l := r.listen(ctx, conn, transport, channel)
		defer l.stop()
		listeners = append(listeners, l)
	}
	if err := r.sendLines(ctx, channel); err != nil {
		return err
	}
	for _, l := range listeners {
		_ = r.step(ctx, l.wait) // what is missing after the wait is named by the comparison
		l.stop()
		if err := compare(r.sent[channel.index], l.received); err != nil {
			return fmt.Errorf("the listener over %s: %w", l.transport, errors.Join(err, l.err))
		}
	}
	return nil
}

// sendLines has each author send their own lines, each after the ack of the one before.
func (r *replay) sendLines(ctx context.Context, channel *logChannel) error {
	online := map[string]*dunlin.Conn{}
	defer func() {
		for _, conn := range online {
			r.hangUp(conn)
		}
	}()
	for i, line := range channel.lines {
		conn := online[line.user]
		if conn == nil {
			var err error
			author, kinds := r.log.users[line.user], len(transports())
			options := dunlin.Options{Transport: transports()[author%kinds], BufferBytes: authorBufferBytes}
			if conn, err = r.connect(line.user, author/kinds, options); err != nil {
				return err
			}
			online[line.user] = conn
		}
		if err := r.step(ctx, func(ctx context.Context) error { return r.send(ctx, conn, channel, line) }); err != nil {
			return fmt.Errorf("send line %d: %w", line.number, errors.Join(err, conn.Status().Err))
		}
		if err := r.killIfDue(ctx, r.tally.sent(conn.Status())); err != nil {
			return err
		}
		if !speaksWithin(channel.lines[i+1:], line.user, r.linger) {
			r.hangUp(conn)
			delete(online, line.user)
		}
	}
	return nil
}

// send names the very message that a reply answers, and leaves the server to find its root.
func (r *replay) send(ctx context.Context, conn *dunlin.Conn, channel *logChannel, line logLine) error {
	earlier := r.sent[channel.index]
	request := protocol.SendRequest{ChannelID: channel.id, Text: line.text}
	want := sentLine{logLine: line, seq: r.starts[channel.index] + uint64(len(earlier)) + 1}
	if line.parent != 0 {
		parent := earlier[line.parent-1]
		request.ThreadTS, want.thread = parent.ts, cmp.Or(parent.thread, parent.ts)
	}
	ack, err := conn.Send(ctx, request)
	want.ts = ack.TS
	r.sent[channel.index] = append(earlier, want)
	return err
}

func speaksWithin(lines []logLine, user string, count int) bool {
	return slices.ContainsFunc(lines[:min(count, len(lines))], func(line logLine) bool { return line.user == user })
}

// listener records a channel's messages until it has been handed the seq that the
// last line must have.
type listener struct {
	transport dunlin.Transport
	cancel    context.CancelFunc
	done      chan struct{} // closed once received and err are final
	received  []protocol.Message
	err       error
}

func (r *replay) listen(ctx context.Context, conn *dunlin.Conn, transport dunlin.Transport, channel *logChannel) *listener {
	ctx, cancel := context.WithCancel(ctx)
	l := &listener{transport: transport, cancel: cancel, done: make(chan struct{})}
	last := r.starts[channel.index] + uint64(len(channel.lines))
	go func() {
		defer close(l.done)
		for event, err := range conn.Events(ctx) {
			if err != nil {
				l.err = conn.Status().Err
				return
			}
			l.received = append(l.received, event.Message)
			if event.Seq >= last {
				return
			}
		}
	}()
	return l
}

func (l *listener) wait(ctx context.Context) error {
	select {
	case <-l.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *listener) stop() {
	l.cancel()
	<-l.done
}
