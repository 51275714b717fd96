//go:build cluster

package clustertest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// partition puts a proxy before every gossip and relay port, and can cut all that passes
// between regions while each side keeps running. Every connection comes from loopback, so
// it asks Linux which node's socket that is.
type partition struct {
	t   *testing.T
	dir string
	cut atomic.Bool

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
			return func() (time.Duration, bool) { return 0, region != node.Region && p.cut.Load() }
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

// One cut shows both cases: the east loses a region, and the west the workspace's home.
func TestRegionCutOff(t *testing.T) {
	network := &partition{t: t}
	l := startCluster(t, network.install).startLoad(pinned)
	sameSide := func(d *device, channel string) bool { return d.edge.Region == regionOf(channel) }

	began := l.inject(func() error { network.cut.Store(true); return nil })
	cut := time.Now()
	l.awaitProgressOf(sameSide)
	t.Logf("each side's own channels were seen to carry on %v after the cut", since(began))
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitMissing(near, far)
	}
	// The cut outlasts gossip's doubt, so that each side has buried the other.
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitStatus(l.edgeIn(near), "gossip to give up on the "+far, func(status protocol.Status) error {
			if i := slices.IndexFunc(status.Nodes, func(node protocol.NodeStatus) bool { return node.Region == far }); i >= 0 {
				return fmt.Errorf("it has %+v", status.Nodes[i])
			}
			return nil
		})
	}
	l.awaitProgressOf(sameSide)
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitMissing(near, far)
	}
	for _, send := range l.ledger.ackedSince(cut) {
		if !strings.HasSuffix(send.User, "@"+regionOf(send.Channel)) {
			t.Fatalf("a send crossed the cut: %+v", send)
		}
	}

	network.cut.Store(false)
	healed := time.Now()
	l.awaitProgress()
	t.Logf("every send was flowing again %v after the cut was mended", since(healed))
	l.verify()
}

// awaitMissing waits until, through the near edge, the channel list and a new device's sync
// give the near region's channels and name the far region.
func (l *load) awaitMissing(near, far string) {
	l.t.Helper()
	local := slices.DeleteFunc(slices.Clone(l.busy), func(channel string) bool { return regionOf(channel) != near })
	await(l.t, "the list in the "+near+" to name the "+far, func() error {
		page, err := l.client(l.edgeIn(near), lurker).ChannelPage(bounded(l.t), dunlin.Page{})
		var listed []string
		for _, channel := range page.Channels {
			listed = append(listed, channel.ID)
		}
		if !slices.Equal(page.MissingRegions, []string{far}) || !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(local))) {
			return errors.Join(err, fmt.Errorf("it has %v, and names %v", listed, page.MissingRegions))
		}
		return nil
	})
	newcomer := l.startRawDevice(lurker, &l.ledger, l.busy, l.edgeIn(near))
	l.newcomers = append(l.newcomers, newcomer)
	if missing := *newcomer.missing.Load(); !slices.Equal(missing, []string{far}) {
		l.t.Errorf("a sync in the %s names %v, want the %s", near, missing, far)
	}
	for channel, cursor := range newcomer.got.cursors() {
		if (cursor > 0) != slices.Contains(local, channel) {
			l.t.Errorf("a sync in the %s gave %d events of %s", near, cursor, channel)
		}
	}
}
