package socket

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/internal/turns"
)

const (
	// pollReadBytes is a loop's one buffer, and what a socket may bring in one round.
	pollReadBytes = 64 << 10
	// pollEvents is how many sockets a loop serves in a round.
	pollEvents = 1024
)

// readerTurns are long enough for a commit and its sync to be shared by hundreds of messages.
var readerTurns = turns.Plan{Shortest: 5 * time.Millisecond, Longest: 5 * time.Millisecond}

// Poller reads from many sockets with one goroutine a processor.
type Poller struct {
	loops   []*loop
	nudges  atomic.Uint32
	running sync.WaitGroup
}

// NewPoller starts a poller. After each turn it tells waited how long input has had to
// wait for one.
func NewPoller(waited func(time.Duration)) (*Poller, error) {
	p := new(Poller)
	for range runtime.GOMAXPROCS(0) {
		l, err := newLoop()
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("start poller: %w", err)
		}
		p.loops = append(p.loops, l)
		p.running.Go(func() { l.run(waited) })
	}
	return p, nil
}

// Close stops the poller, whose sockets must all have ended.
func (p *Poller) Close() {
	for _, l := range p.loops {
		_ = l.file.Close()
	}
	p.running.Wait()
}

// Nudge makes one loop, each in turn, look for input now. While every processor
// has a runnable goroutine, the runtime itself looks only every 10 ms.
func (p *Poller) Nudge() {
	l := p.loops[p.nudges.Add(1)%uint32(len(p.loops))]
	_ = l.file.SetReadDeadline(time.Unix(1, 0)) // it fails only after Close
}

func (p *Poller) add(s *Socket) error { return p.loops[s.conn.fd%len(p.loops)].add(s) }

// loop is one level-triggered epoll set. The set's own descriptor is waited on
// through Go's netpoller, so no thread blocks in the kernel.
type loop struct {
	epoll int
	file  *os.File
	raw   syscall.RawConn
	lap   *lap

	mu      sync.Mutex
	sockets map[int32]*Socket // by descriptor
}

func newLoop() (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// os.NewFile hands the netpoller only descriptors that are non-blocking.
	if err := unix.SetNonblock(epoll, true); err != nil {
		return nil, errors.Join(os.NewSyscallError("fcntl", err), unix.Close(epoll))
	}
	file := os.NewFile(uintptr(epoll), "epoll")
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	lap, err := newLap(epoll)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &loop{epoll: epoll, file: file, raw: raw, lap: lap, sockets: make(map[int32]*Socket)}, nil
}

func (l *loop) add(s *Socket) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(s.conn.fd)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, s.conn.fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	l.sockets[event.Fd] = s
	return nil
}

func (l *loop) run(waited func(time.Duration)) {
	defer l.lap.close()
	buf := make([]byte, pollReadBytes)
	events := make([]unix.EpollEvent, pollEvents)
	var ready []unix.EpollEvent
	poll := func(epoll uintptr) bool {
		// With no timeout the call cannot sleep, so it is never interrupted.
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&events[0])), pollEvents, 0, 0, 0)
		if errno != 0 {
			return false
		}
		ready = events[:n]
		return n > 0
	}
	yield := func(time.Duration) {
		runtime.Gosched()
		waited(time.Since(l.lap.began))
	}
	for {
		switch err := l.raw.Read(poll); {
		case err == nil:
			l.lap.startRound(len(ready) == pollEvents)
			turn := turns.Start()
			for _, event := range ready {
				if !l.lap.endsAt(event.Fd) {
					l.serve(event.Fd, buf)
				}
				turn.Pass(readerTurns, yield)
			}
			yield(0)
		case errors.Is(err, os.ErrDeadlineExceeded): // a nudge
			_ = l.file.SetReadDeadline(time.Time{})
		default:
			return
		}
	}
}

func (l *loop) serve(fd int32, buf []byte) {
	l.mu.Lock()
	s := l.sockets[fd]
	l.mu.Unlock()
	if s.readAvailable(buf, len(buf)) {
		return
	}
	l.mu.Lock()
	delete(l.sockets, fd)
	l.mu.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, int(fd), nil) // it fails only for a descriptor not in the set
	s.end()
}
