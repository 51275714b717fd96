package dunlin

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The watchdog counts ticks rather than time, so a process that was paused or
// starved does not blame the server. Patience is ticksToGiveUp ticks.
const (
	ticksToPing   = 2
	ticksToMove   = 3
	ticksToGiveUp = 6
	// slowLinkBytesPerTick extends the patience while sends are on the wire: on a
	// slow link a long message takes a while to be answered, and a ping waits behind it.
	slowLinkBytesPerTick = 16 << 10
)

var (
	errSilent     = errors.New("the server has stopped answering")
	errNewAddress = errors.New("this device's address has changed")
)

type remedy int

const (
	noRemedy remedy = iota
	sendPing
	moveSocket
	giveUp
)

// pulse decides what to do about silence. It uses no clock, lock or socket.
type pulse struct {
	keepAliveTicks int
	// quiet counts the ticks since anything was heard, and overdue those of them in
	// which an answer was owed.
	quiet, overdue int
	pinged         bool
}

// traffic is what happened on a socket during one tick.
type traffic struct {
	heard bool
	// owed says that a request has no answer yet.
	owed        bool
	flyingBytes int
}

func (p *pulse) tick(t traffic) remedy {
	if t.heard {
		*p = pulse{keepAliveTicks: p.keepAliveTicks}
		return noRemedy
	}
	p.quiet++
	if t.owed || p.pinged {
		p.overdue++
	}
	switch overdue := p.overdue - t.flyingBytes/slowLinkBytesPerTick; {
	case overdue >= ticksToGiveUp:
		return giveUp
	case !p.pinged && (p.overdue >= ticksToPing || p.quiet >= p.keepAliveTicks):
		p.pinged = true
		return sendPing
	case overdue == ticksToMove:
		return moveSocket
	}
	return noRemedy
}

// watch returns when the socket is dead. Before that it tries a ping, and then a
// new local socket, in case only the path has failed.
func (s *session) watch(ctx context.Context) error {
	options := &s.conn.options
	tick := options.Patience / ticksToGiveUp
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	p := pulse{keepAliveTicks: int(options.KeepAlive / tick)}
	path, movable := s.socket.(movableSocket)
	for {
		announced := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.conn.networkChanged:
			announced = true
		case <-ticker.C:
		}
		if rerouted := s.socket.routeChanged(); rerouted || announced {
			if rerouted && !movable {
				return errNewAddress
			}
			s.conn.client.http.CloseIdleConnections()
			if movable {
				if err := s.move(ctx, path, options.Patience); err != nil {
					return err
				}
			}
			s.heard.Store(false)
			p.pinged = true
			s.ping()
			continue
		}
		switch p.tick(s.traffic()) {
		case sendPing:
			s.ping()
		case moveSocket:
			// If this fails the old path may yet recover, so the count just goes on.
			if movable && s.move(ctx, path, tick) == nil {
				s.ping()
			}
		case giveUp:
			return errSilent
		}
	}
}

func (s *session) traffic() traffic {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	return traffic{
		heard:       s.heard.Swap(false),
		owed:        len(c.outbox.flying) > 0 || len(c.receipts.flying) > 0 || len(c.asks.flying) > 0 || c.feed.syncs.awaiting != 0 || s.refreshID != 0,
		flyingBytes: c.outbox.flyingBytes,
	}
}

// ping also follows each move, since a server turns to a new path only when data
// arrives on it.
func (s *session) ping() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.wantPing = true
	s.conn.work.ring()
}

func (s *session) move(ctx context.Context, path movableSocket, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := path.move(ctx); err != nil {
		return fmt.Errorf("move to a new network: %w", err)
	}
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Migrations++
	c.setState(Connected, s.socket.transport(), nil)
	return nil
}
