package socket

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lap times a loop's way through all the sockets that are ready, which is how long new
// input waits. That is one round, unless the round is full. Epoll hands descriptors out in
// the order that they became ready, so a marker is then put behind them all, and the lap
// ends when it comes up.
type lap struct {
	epoll int
	// marker is always readable, and is reported once each time that it is armed.
	marker int
	armed  bool
	began  time.Time
}

func newLap(epoll int) (*lap, error) {
	marker, err := unix.Eventfd(1, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, marker, new(unix.EpollEvent)); err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_ctl", err), unix.Close(marker))
	}
	return &lap{epoll: epoll, marker: marker}, nil
}

func (l *lap) close() { _ = unix.Close(l.marker) }

func (l *lap) startRound(full bool) {
	if l.armed {
		return
	}
	if l.began = time.Now(); full {
		event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(l.marker)}
		l.armed = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, l.marker, &event) == nil // it fails only after Close
	}
}

// endsAt reports whether fd is the marker.
func (l *lap) endsAt(fd int32) bool {
	if fd != int32(l.marker) {
		return false
	}
	l.armed = false
	return true
}
