package admission

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// forwardedHeader is the only one that is read. A proxy passes on, as the client wrote them,
// the headers that it does not write itself, so reading any other would let a client choose.
const forwardedHeader = "X-Forwarded-For"

// Proxies are the networks whose word on a client's address is taken.
type Proxies []netip.Prefix

// ParseProxies reads networks in CIDR form, and single addresses.
func ParseProxies(networks []string) (Proxies, error) {
	var proxies Proxies
	for _, text := range networks {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if ip, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		switch {
		case err != nil || network.Addr().Is4In6():
			return nil, fmt.Errorf("the trusted proxy %q must be an address or a network, such as 10.0.0.0/8", text)
		case network.Bits() == 0:
			return nil, fmt.Errorf("trusting %s as a proxy would let any client choose its own address: list only the proxies", text)
		}
		proxies = append(proxies, network)
	}
	return proxies, nil
}

// Has reports whether an address, with or without a port, is a proxy's.
func (p Proxies) Has(address string) bool {
	return len(p) > 0 && slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(parseAddress(address)) })
}

// Client returns the address of whoever made a request that came from peer. Each proxy adds
// to the end of the header the address that it saw, so the header is read backwards, and only
// while its writer is trusted. What comes before that is the client's own claim.
func (p Proxies) Client(peer string, header http.Header) string {
	if !p.Has(peer) {
		return peer
	}
	client, hops := peer, strings.Join(header.Values(forwardedHeader), ",")
	for p.Has(client) {
		comma := strings.LastIndexByte(hops, ',')
		hop := parseAddress(strings.TrimSpace(hops[comma+1:]))
		if !hop.IsValid() {
			break
		}
		client, hops = hop.String(), hops[:max(comma, 0)]
	}
	return client
}

// parseAddress drops any port and zone. It returns the zero Addr for what is not an address.
func parseAddress(address string) netip.Addr {
	withPort, err := netip.ParseAddrPort(address)
	ip := withPort.Addr()
	if err != nil {
		ip, _ = netip.ParseAddr(address)
	}
	return ip.Unmap().WithZone("")
}
