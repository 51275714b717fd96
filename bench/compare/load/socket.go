//go:build linux

package load

import (
	"crypto/tls"
	"errors"
	"io"
	"iter"
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Transfer makes a recvfrom or sendto system call without telling Go's scheduler, which costs
// more than a short call does.
func Transfer(call uintptr, fd int, p []byte) (int, error) {
	for {
		n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
		switch errno {
		case 0:
			return int(n), nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

// socket is a TCP connection that never waits. As a net.Conn it is the layer beneath
// crypto/tls, which uses only Read and Write.
type socket struct {
	net.Conn
	fd, epoll int
	user      int32
	unsent    []byte
	// While unsent has bytes, epoll also reports room to write.
	watchingWrites bool

	tls      *tls.Conn
	received []byte // what TLS has yet to take, in a buffer that all sockets share
	// A handshake cannot be left and taken up again, so it is a coroutine. These are nil after it.
	pause   func(struct{}) bool
	resume  func() (struct{}, bool)
	abandon func()
	refusal error
}

func dial(address netip.AddrPort, epoll, user int) (*socket, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	s := &socket{fd: fd, epoll: epoll, user: int32(user)}
	if err = unix.Connect(fd, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}); errors.Is(err, unix.EINPROGRESS) {
		err = nil
	}
	if err = errors.Join(err, unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		// A close then resets, which leaves no port in TIME_WAIT.
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
		s.watch(unix.EPOLL_CTL_ADD)); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) watch(op int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: s.user}
	if s.watchingWrites {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(s.epoll, op, s.fd, &event)
}

// open sends the first bytes, after a TLS handshake if config is set.
func (s *socket) open(config *tls.Config, first []byte) error {
	if config == nil {
		return s.send(first)
	}
	s.tls = tls.Client(s, config)
	s.resume, s.abandon = iter.Pull(func(pause func(struct{}) bool) {
		s.pause = pause
		s.refusal = s.send(first)
		s.pause, s.resume, s.abandon = nil, nil, nil
	})
	s.resume()
	return s.refusal
}

func (s *socket) send(p []byte) (err error) {
	if s.tls != nil {
		_, err = s.tls.Write(p)
	} else {
		_, err = s.Write(p)
	}
	return err
}

// Write keeps what the kernel does not take.
func (s *socket) Write(p []byte) (int, error) {
	if s.unsent = append(s.unsent, p...); s.watchingWrites {
		return len(p), nil
	}
	return len(p), s.flush()
}

func (s *socket) flush() error {
	n, err := Transfer(unix.SYS_SENDTO, s.fd, s.unsent)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return err
	}
	s.unsent = s.unsent[:copy(s.unsent, s.unsent[n:])]
	if blocked := len(s.unsent) > 0; blocked != s.watchingWrites {
		s.watchingWrites = blocked
		return s.watch(unix.EPOLL_CTL_MOD)
	}
	return nil
}

// receive reads once, and puts the plain bytes in out, which must be well longer than scratch.
func (s *socket) receive(out, scratch []byte) (int, error) {
	if s.tls == nil {
		scratch = out[:len(scratch)]
	}
	n, err := Transfer(unix.SYS_RECVFROM, s.fd, scratch)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return 0, nil
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	case s.tls == nil:
		return n, nil
	}
	s.received = scratch[:n]
	return s.decrypt(out)
}

func (s *socket) decrypt(out []byte) (total int, _ error) {
	if s.resume != nil {
		if _, paused := s.resume(); paused || s.refusal != nil {
			return 0, s.refusal
		}
	}
	for {
		n, err := s.tls.Read(out[total:])
		if total += n; errors.Is(err, unix.EAGAIN) {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
}

// Read gives TLS what was received. EAGAIN is a temporary error, after which TLS keeps its state.
func (s *socket) Read(p []byte) (int, error) {
	for len(s.received) == 0 {
		if s.pause == nil || !s.pause(struct{}{}) {
			return 0, unix.EAGAIN
		}
	}
	n := copy(p, s.received)
	s.received = s.received[n:]
	return n, nil
}

func (s *socket) close() {
	if s.abandon != nil {
		s.abandon()
	}
	_ = unix.Close(s.fd) // nothing is owed to a connection that is dropped
}
