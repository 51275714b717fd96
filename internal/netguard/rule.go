// Package netguard calls addresses that a workspace or a user gave, without letting
// them reach the operator's own networks.
//
// Invariant: a connection is judged by the address that is about to be dialled, after
// any name is resolved. Nothing else is relied on, so a name that changes its answer
// gains nothing.
package netguard

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// MaxURLBytes bounds a URL.
const MaxURLBytes = 2048

// The refusals of a [Rule]. They name no address, which may be the operator's secret.
var (
	ErrNotPublic = errors.New("the address is not public, and the operator has not allowed its network")
	ErrPlainHTTP = errors.New("plain http is only for networks that the operator has allowed; use https")
)

var (
	// globalIPv6 is the only IPv6 space in which public addresses are given out.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")

	// reserved is what netip calls global unicast, and not private, but is not public either.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // future use
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// Rule says which addresses may be reached: public ones by https, and those in the
// Allowed networks by http as well.
type Rule struct {
	Allowed []netip.Prefix
}

// Check returns nil if addr may be reached with a URL's scheme.
func (r Rule) Check(scheme string, addr netip.Addr) error {
	addr = addr.WithZone("").Unmap()
	switch {
	case within(r.Allowed, addr):
		return nil
	case !isPublic(addr):
		return ErrNotPublic
	case scheme != "https":
		return ErrPlainHTTP
	}
	return nil
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// isPublic judges an IPv6 address that stands for an IPv4 one by the latter.
func isPublic(addr netip.Addr) bool {
	switch octets := addr.As16(); {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(octets[12:]))
	case sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(octets[2:6]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(reserved, addr) && (addr.Is4() || globalIPv6.Contains(addr))
}

// CheckURL refuses a URL that could never be called. It resolves nothing, so a name
// that passes may still be refused when it is dialled.
func (r Rule) CheckURL(text string) error {
	if len(text) > MaxURLBytes {
		return errors.New("it is over " + strconv.Itoa(MaxURLBytes) + " bytes long")
	}
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") || parsed.Hostname() == "" {
		return errors.New("it is not a URL such as https://example.com/path")
	}
	if parsed.User != nil {
		return errors.New("it may not hold a user name or password")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return errors.New("its port is not from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		return r.Check(parsed.Scheme, addr)
	}
	return r.checkName(parsed.Scheme, strings.ToLower(strings.TrimSuffix(parsed.Hostname(), ".")))
}

func (r Rule) checkName(scheme, name string) error {
	last := name[strings.LastIndexByte(name, '.')+1:]
	switch {
	case last == "localhost":
		if r.Check(scheme, netip.IPv6Loopback()) == nil {
			return nil
		}
		return r.Check(scheme, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	case strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x"):
		// Some resolvers read 2130706433, 127.1 and 0x7f000001 as addresses.
		return errors.New("its host is neither a name nor an IP address in the usual form")
	case scheme != "https" && len(r.Allowed) == 0:
		return ErrPlainHTTP
	}
	return nil
}
