// Package admission bounds what one network address can cost an edge before it has shown a
// valid token, and finds that address behind proxies.
//
// Invariant: no limit here refuses a valid token. Thousands of people can share an address,
// and one of them must not be able to lock the others out.
package admission

import (
	"container/list"
	"math"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// ipv6Bits is the prefix that counts as one address, since a subscriber is commonly given that much.
	ipv6Bits = 56
	// maxRemembered bounds the addresses whose rates are known. The one charged longest ago is forgotten.
	maxRemembered = 1 << 15
	// crowds is how many addresses' worth of connections may wait to sign in, in all.
	crowds = 4
)

// Limits are those of one address. Zero is no limit.
type Limits struct {
	// Connections bounds those that have not yet shown a valid token.
	Connections int
	// Requests that need no token, and FailedTokens, are each so many a second.
	Requests, FailedTokens float64
}

// Gate keeps the accounts of an edge's addresses.
type Gate struct {
	limits Limits

	mu         sync.Mutex // guards the fields below, and each visit's places
	allowances *simplelru.LRU[netip.Prefix, *allowance]
	// waiting and everyone hold each *Visit, oldest first.
	waiting  map[netip.Prefix]*list.List
	everyone list.List
}

// allowance is what an address has left.
type allowance struct {
	requests, failures *rate.Limiter
	// turn is held while a token is checked for an address that has few failures left.
	turn sync.Mutex
}

// NewGate returns a gate that has seen nobody.
func NewGate(limits Limits) *Gate {
	allowances, _ := simplelru.NewLRU[netip.Prefix, *allowance](maxRemembered, nil) // it fails only for a size below 1
	return &Gate{limits: limits, allowances: allowances, waiting: make(map[netip.Prefix]*list.List)}
}

// networkOf returns what an address is counted as. Any that cannot be read share the zero prefix.
func networkOf(address string) netip.Prefix {
	ip := parseAddress(address)
	network, _ := ip.Prefix(min(ip.BitLen(), ipv6Bits)) // it fails only for more bits than there are
	return network
}

func (g *Gate) allowanceOf(network netip.Prefix) *allowance {
	g.mu.Lock()
	defer g.mu.Unlock()
	a, known := g.allowances.Get(network)
	if !known {
		a = &allowance{
			requests: newBucket(g.limits.Requests, protocol.AddressRequestBurst),
			failures: newBucket(g.limits.FailedTokens, protocol.FailedTokenBurst),
		}
		g.allowances.Add(network, a)
	}
	return a
}

func newBucket(perSecond float64, burst time.Duration) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond*burst.Seconds()), math.MaxInt32)))
}

// AllowRequest counts a request that has no token, or refuses it.
func (g *Gate) AllowRequest(address string) error {
	if g.limits.Requests == 0 || g.allowanceOf(networkOf(address)).requests.Allow() {
		return nil
	}
	return protocol.Errorf(protocol.CodeRateLimited, "more than %g requests a second without a token came from this address", g.limits.Requests)
}

// CheckToken calls check, and counts an invalid_token against the address. Past the limit that
// becomes rate_limited. Near it, the checks of that address run one at a time, so they take one
// processor at most. An expired token is not counted: a crowd that wakes up has many.
func (g *Gate) CheckToken(address string, check func() error) error {
	if g.limits.FailedTokens == 0 {
		return check()
	}
	network := networkOf(address)
	g.mu.Lock()
	a, known := g.allowances.Peek(network)
	g.mu.Unlock()
	// The margin keeps a failure that has just been earned back from letting a crowd through.
	if known && a.failures.Tokens() < float64(a.failures.Burst())/2 {
		a.turn.Lock()
		defer a.turn.Unlock()
	}
	err := check()
	if !protocol.HasCode(err, protocol.CodeInvalidToken) || g.allowanceOf(network).failures.Allow() {
		return err
	}
	return protocol.Errorf(protocol.CodeRateLimited, "more than %g tokens a second from this address were refused, as is this one: %s",
		g.limits.FailedTokens, protocol.AsError(err).Detail)
}
