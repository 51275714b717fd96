package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	tunName = "lossy0"
	mtu     = 1500
	// maxInFlight is far more packets than the link ever holds.
	maxInFlight = 1 << 16
	// serverAddress is how clients reach the server, which listens on loopback.
	serverAddress = "10.0.0.1"
)

// The clients are at 10.1.0.N, and the server sees them at 10.2.0.N.
const clientNet, translatedNet = 1, 2

// Offsets in an IPv4 header, and in the TCP or UDP header behind it.
const (
	protocolAt, checksumAt, sourceAt, destinationAt, minHeader = 9, 10, 12, 16, 20
	tcpChecksumAt, udpChecksumAt                               = 16, 6
)

// link is a TUN device whose packets come back to this machine, late or not at all, with
// their addresses translated. So the kernel's TCP meets the same loss as QUIC.
type link struct {
	tun     *os.File
	host    int // the N of the clients' address
	running sync.WaitGroup
}

type packet struct {
	bytes []byte
	due   time.Time
}

func openLink(ctx context.Context, delay time.Duration, loss float64) (*link, error) {
	tun, err := openTUN()
	if err != nil {
		return nil, fmt.Errorf("make a TUN device: %w", err)
	}
	l := &link{tun: tun}
	inFlight := make(chan packet, maxInFlight)
	l.running.Go(func() {
		defer close(inFlight)
		for buffer := make([]byte, mtu); ; {
			size, err := tun.Read(buffer)
			if err != nil {
				return
			}
			if translate(buffer[:size]) && rand.Float64() >= loss {
				inFlight <- packet{bytes.Clone(buffer[:size]), time.Now().Add(delay)}
			}
		}
	})
	l.running.Go(func() {
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = tun.Write(p.bytes) // a failure is one more loss
		}
	})
	if err := l.configure(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func openTUN() (*os.File, error) {
	request, err := unix.NewIfreq(tunName)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), tunName), nil
}

func (l *link) configure(ctx context.Context) error {
	for name, value := range map[string]string{
		"conf/" + tunName + "/route_localnet": "1", // the device carries packets of 127.0.0.1
		"tcp_no_metrics_save":                 "1", // clients share an address, but must not learn from each other
	} {
		if err := os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0); err != nil {
			return err
		}
	}
	if err := ip(ctx, "link set lo up", fmt.Sprintf("link set %s up mtu %d", tunName, mtu),
		fmt.Sprintf("route add 10.%d.0.0/24 dev %s", translatedNet, tunName)); err != nil {
		return err
	}
	return l.changeAddress(ctx)
}

// changeAddress gives the clients a new address and takes the old one away, as a change
// of network does.
func (l *link) changeAddress(ctx context.Context) error {
	address := func(host int) string { return fmt.Sprintf("10.%d.0.%d", clientNet, host) }
	l.host++
	commands := []string{
		fmt.Sprintf("address add %s dev %s", address(l.host), tunName),
		fmt.Sprintf("route replace %s dev %s src %s", serverAddress, tunName, address(l.host)),
	}
	if l.host > 1 {
		commands = append(commands, fmt.Sprintf("address delete %s/32 dev %s", address(l.host-1), tunName))
	}
	return ip(ctx, commands...)
}

func (l *link) close() {
	_ = l.tun.Close()
	l.running.Wait()
}

func ip(ctx context.Context, commands ...string) error {
	batch := exec.CommandContext(ctx, "ip", "-batch", "-")
	batch.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if said, err := batch.CombinedOutput(); err != nil {
		return fmt.Errorf("set up the link with ip: %w: %s", err, said)
	}
	return nil
}

// translate rewrites a packet's addresses for the other end. It reports false for
// anything but TCP and UDP over IPv4.
func translate(p []byte) bool {
	if len(p) < minHeader || p[0]>>4 != 4 {
		return false
	}
	payload, addresses := p[4*(p[0]&0xf):], p[sourceAt:minHeader]
	var checksum []byte
	switch p[protocolAt] {
	case unix.IPPROTO_TCP:
		checksum = payload[tcpChecksumAt:]
	case unix.IPPROTO_UDP:
		checksum = payload[udpChecksumAt:]
	default:
		return false
	}
	translated := []byte{10, translatedNet, 0, p[sourceAt+3], 127, 0, 0, 1}
	if p[destinationAt+1] == translatedNet {
		translated = []byte{10, 0, 0, 1, 10, clientNet, 0, p[destinationAt+3]}
	}
	adjust(p[checksumAt:], addresses, translated)
	adjust(checksum, addresses, translated)
	copy(addresses, translated)
	return true
}

// adjust updates an internet checksum, in ones' complement, for a change of some bytes.
func adjust(checksum, before, after []byte) {
	word := binary.BigEndian.Uint16
	sum := uint32(^word(checksum))
	for i := 0; i < len(before); i += 2 {
		sum += uint32(^word(before[i:])) + uint32(word(after[i:]))
	}
	binary.BigEndian.PutUint16(checksum, ^uint16(sum%0xffff))
}
