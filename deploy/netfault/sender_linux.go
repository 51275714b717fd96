package netfault

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Sender names the process of the cluster in dir that opened a stream, or returns "" if
// none has that socket any more. Every connection comes from loopback, so it asks Linux.
func Sender(dir string, stream Path) (string, error) {
	inode, err := socketInode(stream.Source, stream.Proxy)
	if errors.Is(err, unix.ENOENT) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("look up a connection: %w", err)
	}
	running, _ := process.Running(dir) // the folder goes when the cluster stops
	// By name, Cassandra comes first. It has the most descriptors, and seldom is the one.
	for _, node := range slices.Backward(running) {
		if slices.Contains(node.SocketInodes(), inode) {
			return node.Name, nil
		}
	}
	return "", nil
}

// socketInode asks the kernel for the one TCP socket from local to remote, as sock_diag(7)
// describes. Searching /proc/net/tcp for each connection is too slow on a busy machine.
func socketInode(local, remote netip.AddrPort) (string, error) {
	type socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	var request struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	request.Family, request.Protocol, request.States, request.ID.Cookie = unix.AF_INET, unix.IPPROTO_TCP, math.MaxUint32, math.MaxUint64
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.Local[:], local.Addr().AsSlice())
	copy(request.ID.Remote[:], remote.Addr().AsSlice())

	descriptor, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return "", err
	}
	kernel := os.NewFile(uintptr(descriptor), "sock_diag")
	defer kernel.Close()
	// A refusal is as long as this, since it repeats the request.
	var reply struct {
		Header       unix.NlMsghdr
		NegatedErrno int32
		_            socketID
		_            [4]uint32
		Inode        uint32
	}
	if err := binary.Write(kernel, binary.NativeEndian, request); err != nil {
		return "", err
	}
	if err := binary.Read(kernel, binary.NativeEndian, &reply); err != nil {
		return "", err
	}
	if reply.Header.Type == unix.NLMSG_ERROR {
		return "", unix.Errno(-reply.NegatedErrno)
	}
	return strconv.FormatUint(uint64(reply.Inode), 10), nil
}
