package socket

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/internal/socketcalls"
)

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }
func closeRead(fd int) error        { return unix.Shutdown(fd, unix.SHUT_RD) }
func closeWrite(fd int) error       { return unix.Shutdown(fd, unix.SHUT_WR) }
func closeDescriptor(fd int) error  { return unix.Close(fd) }

func readNow(fd int, p []byte) (int, error) {
	socketcalls.Reads.Add(1)
	n, errno := transferNow(unix.SYS_RECVFROM, fd, p)
	switch {
	case errno == unix.EAGAIN:
		return 0, wouldBlock{}
	case errno != 0:
		return 0, os.NewSyscallError("read", errno)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// writeNow returns how much of p the kernel took, which may be nothing.
func writeNow(fd int, p []byte) (int, error) {
	socketcalls.Writes.Add(1)
	n, errno := transferNow(unix.SYS_SENDTO, fd, p)
	if errno != 0 && errno != unix.EAGAIN {
		return 0, os.NewSyscallError("write", errno)
	}
	return n, nil
}

// transferNow does not tell the scheduler about the call, which on a non-blocking
// socket cannot sleep, so the processor is never handed to another thread.
func transferNow(call uintptr, fd int, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
		switch errno {
		case 0:
			return int(n), 0
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}
