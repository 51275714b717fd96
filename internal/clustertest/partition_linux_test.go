//go:build cluster

package clustertest

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// partition puts a proxy before every gossip and relay port, and can cut all that passes
// between regions while each side keeps running. Every connection comes from loopback, so
// it asks Linux which node's socket that is.
type partition struct {
	t   *testing.T
	dir string
	cut atomic.Bool
	// resets counts the times that every stream between regions was reset.
	resets atomic.Int64

	mu    sync.Mutex // guards nodes
	nodes []endpoint
}

type endpoint struct{ name, region, gossip string }

func (p *partition) install(options *launcher.Options) {
	p.dir = options.Dir
	options.Configure = func(node *launcher.Node) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.nodes = append(p.nodes, endpoint{node.Name, node.Region, node.Gossip})
		route := func(from path) hop {
			region := p.regionOf(from)
			if region == "" {
				return nil
			}
			resets := p.resets.Load()
			return func() condition {
				if region == node.Region {
					return condition{}
				}
				return condition{cut: p.cut.Load(), reset: from.stream && p.resets.Load() != resets}
			}
		}
		node.GossipAdvertise = startProxy(p.t, node.Gossip, route)
		if node.Role == protocol.NodeCore {
			node.Advertise = startProxy(p.t, node.Listen, route)
		}
	}
}

// regionOf returns "" if no node has that socket any more.
func (p *partition) regionOf(from path) string {
	sender := ""
	if from.stream {
		sender = p.ownerOf(from)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range p.nodes {
		if node.name == sender || !from.stream && node.gossip == from.source.String() {
			return node.region
		}
	}
	return ""
}

func (p *partition) ownerOf(conn path) string {
	inode, err := socketInode(conn.source, conn.proxy)
	if err != nil {
		if !errors.Is(err, unix.ENOENT) {
			p.t.Errorf("look up a connection: %v", err)
		}
		return ""
	}
	running, _ := process.Running(p.dir)
	for _, node := range running {
		if slices.Contains(node.SocketInodes(), inode) {
			return node.Name
		}
	}
	return ""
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
