package dunlin

import (
	"net"
	"net/netip"
)

// route is the way to a server, as the routing table last gave it. Asking sends nothing.
type route struct {
	remote netip.AddrPort
	source netip.Addr
}

func findRoute(remote netip.AddrPort) (route, error) {
	source, err := sourceFor(nil, remote)
	return route{remote, source}, err
}

// routeChanged reports whether the server is now reached from another address.
func (r route) routeChanged() bool {
	if !r.source.IsValid() || r.remote.Addr().IsLoopback() {
		return false
	}
	source, err := sourceFor(nil, r.remote)
	return err == nil && source != r.source
}

// sourceIsGone reports whether the address that did reach the server no longer can.
func (r route) sourceIsGone() bool {
	_, err := sourceFor(net.UDPAddrFromAddrPort(netip.AddrPortFrom(r.source, 0)), r.remote)
	return err != nil
}

// sourceFor returns the local address that reaches remote, which is from unless that is nil.
func sourceFor(from *net.UDPAddr, remote netip.AddrPort) (netip.Addr, error) {
	probe, err := net.DialUDP("udp", from, net.UDPAddrFromAddrPort(remote))
	if err != nil {
		return netip.Addr{}, err
	}
	defer probe.Close()
	return probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr(), nil
}
