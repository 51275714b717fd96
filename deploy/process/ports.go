package process

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
)

// Loopback is the address on which local servers listen.
const Loopback = "127.0.0.1"

// Ports come from below the range that systems give to outgoing connections, so that
// none of those takes a server's port while it starts or restarts.
const (
	firstPort = 10000
	lastPort  = 32000
	portTries = 100
)

// nextPort goes round the range from a random place. A port is thus not given out twice,
// though its server may bind it only seconds later.
var nextPort = func() *atomic.Int64 {
	var next atomic.Int64
	next.Store(rand.Int64N(lastPort - firstPort))
	return &next
}()

// FreePorts returns n ports that are free for TCP and UDP on each of hosts, and that no
// recent call returned.
func FreePorts(n int, hosts ...string) ([]int, error) {
	var ports []int
	for refused := 0; len(ports) < n; {
		port := firstPort + int(nextPort.Add(1)%(lastPort-firstPort))
		if err := tryPort(port, hosts); err == nil {
			ports = append(ports, port)
		} else if refused++; refused == portTries {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
	}
	return ports, nil
}

// Address joins a host and a port.
func Address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func tryPort(port int, hosts []string) error {
	for _, host := range hosts {
		address := Address(host, port)
		if err := errors.Join(release(net.Listen("tcp", address)), release(net.ListenPacket("udp", address))); err != nil {
			return err
		}
	}
	return nil
}

func release(socket io.Closer, err error) error {
	if err != nil {
		return err
	}
	return socket.Close()
}

// CheckLoopback fails if the process accepts TCP connections on any address but
// loopback. It sees sockets only on Linux.
func (id Identity) CheckLoopback() error {
	addresses, err := listeners(id.PID)
	if err != nil {
		return fmt.Errorf("list the listeners of %s: %w", id.Name, err)
	}
	if i := slices.IndexFunc(addresses, exposed); i >= 0 {
		return fmt.Errorf("%s listens on %s, which is not loopback", id.Name, addresses[i])
	}
	return nil
}

func exposed(address netip.AddrPort) bool { return !address.Addr().Unmap().IsLoopback() }
