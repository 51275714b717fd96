//go:build linux

// Package floor is the cheapest server that the scenarios can run against, and so shows what the
// kernel allows. It has one thread and blocking writes. It checks nothing, keeps no history, and
// only pretends to shake hands. A client's first message names its group, and each later one is a text.
package floor

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/gobwas/ws"
	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// Command is the first argument with which the benchmark runs itself as this server.
const Command = "floor"

var (
	readyFrame = wire.AppendFromServer(nil, ws.OpText, []byte(`{"type":"ready"}`))
	ackFrame   = wire.AppendFromServer(nil, ws.OpText, []byte(`{"type":"ack"}`))
)

type client struct {
	fd       int
	upgraded bool
	partial  []byte
	group    *group
}

type group struct {
	name    string
	seq     int
	members []int
	held    []byte // frames that wait until due
	due     time.Time
}

// send is a message of this turn, whose frame is batch[start:end].
type send struct {
	from       *client
	start, end int
}

type server struct {
	delay           time.Duration
	journal         *os.File // nil unless sends are synced
	listener, epoll int
	clients         map[int]*client
	groups          map[string]*group
	holding         []*group // in the order due

	sends                 []send
	batch, input, scratch []byte
}

// Serve runs until the process is killed.
func Serve(args []string) error {
	s := &server{clients: map[int]*client{}, groups: map[string]*group{}, input: make([]byte, 1<<20)}
	var address netip.AddrPort
	flags := flag.NewFlagSet(Command, flag.ExitOnError)
	flags.TextVar(&address, "listen", netip.MustParseAddrPort("127.0.0.1:0"), "the IPv4 `address` to serve")
	flags.DurationVar(&s.delay, "delay", 0, "hold a group's frames this long, and write them together")
	flags.Func("journal", "append each turn's sends to this `file`, and sync it before the acks", func(path string) (err error) {
		s.journal, err = os.Create(path)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	err := s.listen(address)
	for events := make([]unix.EpollEvent, 1024); err == nil; {
		err = s.turn(events)
	}
	return err
}

func (s *server) listen(address netip.AddrPort) (err error) {
	if s.epoll, err = unix.EpollCreate1(0); err != nil {
		return err
	}
	if s.listener, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0); err != nil {
		return err
	}
	if err := unix.Bind(s.listener, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}); err != nil {
		return err
	}
	// Connections inherit TCP_NODELAY.
	return errors.Join(unix.SetsockoptInt(s.listener, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), unix.Listen(s.listener, unix.SOMAXCONN), s.watch(s.listener))
}

func (s *server) watch(fd int) error {
	return unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (s *server) turn(events []unix.EpollEvent) error {
	timeout := -1
	if len(s.holding) > 0 {
		timeout = int(max(time.Until(s.holding[0].due)+time.Millisecond-1, 0).Milliseconds())
	}
	n, err := unix.EpollWait(s.epoll, events, timeout)
	if err != nil && !errors.Is(err, unix.EINTR) {
		return err
	}
	s.sends, s.batch = s.sends[:0], s.batch[:0]
	for _, event := range events[:max(n, 0)] {
		if int(event.Fd) != s.listener {
			s.read(s.clients[int(event.Fd)])
		} else if fd, _, err := unix.Accept(s.listener); err == nil && s.watch(fd) == nil {
			s.clients[fd] = &client{fd: fd}
		}
	}
	if s.journal != nil && len(s.batch) > 0 {
		_, err := s.journal.Write(s.batch)
		if err := errors.Join(err, s.journal.Sync()); err != nil {
			return err
		}
	}
	for _, sent := range s.sends {
		s.deliver(sent.from, s.batch[sent.start:sent.end])
	}
	for now := time.Now(); len(s.holding) > 0 && !s.holding[0].due.After(now); s.holding = s.holding[1:] {
		g := s.holding[0]
		for _, fd := range g.members {
			write(fd, g.held)
		}
		g.held = g.held[:0]
	}
	return nil
}

func (s *server) read(c *client) {
	kept := copy(s.input, c.partial)
	n, _ := load.Transfer(unix.SYS_RECVFROM, c.fd, s.input[kept:])
	if n == 0 {
		_ = unix.Close(c.fd) // the client has gone
		return
	}
	input := s.input[:kept+n]
	if !c.upgraded && bytes.HasSuffix(input, []byte("\r\n\r\n")) {
		c.upgraded, input = true, nil
		write(c.fd, []byte("HTTP/1.1 101 Switching Protocols\r\n\r\n"))
	}
	for c.upgraded {
		_, _, payload, size := wire.Parse(input)
		if size == 0 {
			break
		}
		if input = input[size:]; c.group == nil {
			s.join(c, string(payload))
			continue
		}
		c.group.seq++
		s.scratch = fmt.Appendf(s.scratch[:0], `{"type":"message","channel_id":"%s","seq":%d,"user_id":"u%d","text":"%s"}`, c.group.name, c.group.seq, c.fd, payload)
		start := len(s.batch)
		s.batch = wire.AppendFromServer(s.batch, ws.OpText, s.scratch)
		s.sends = append(s.sends, send{c, start, len(s.batch)})
	}
	c.partial = append(c.partial[:0], input...)
}

func (s *server) join(c *client, name string) {
	if s.groups[name] == nil {
		s.groups[name] = &group{name: name}
	}
	c.group = s.groups[name]
	c.group.members = append(c.group.members, c.fd)
	write(c.fd, readyFrame)
}

func (s *server) deliver(from *client, frame []byte) {
	g := from.group
	if s.delay > 0 {
		write(from.fd, ackFrame)
		if len(g.held) == 0 {
			g.due, s.holding = time.Now().Add(s.delay), append(s.holding, g)
		}
		g.held = append(g.held, frame...)
		return
	}
	s.scratch = append(append(s.scratch[:0], ackFrame...), frame...)
	write(from.fd, s.scratch)
	for _, fd := range g.members {
		if fd != from.fd {
			write(fd, frame)
		}
	}
}

// write gives up on an error, which the client then reports as a loss.
func write(fd int, p []byte) {
	for len(p) > 0 {
		n, err := load.Transfer(unix.SYS_SENDTO, fd, p)
		if err != nil {
			return
		}
		p = p[n:]
	}
}
