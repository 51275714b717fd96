package admission

import (
	"container/list"
	"net/netip"
)

// Visit is a connection that has not yet shown a valid token.
type Visit struct {
	// Address is the client's.
	Address string

	gate    *Gate
	network netip.Prefix
	evict   func()
	// Its places in the gate's two lists are nil once it has left.
	amongOwn, amongAll *list.Element
}

// Enter counts a connection until it leaves. Overflow: the one that has waited longest is
// evicted, of this address or else of all. Refusing the newest would instead let idle
// connections keep out the clients that sign in at once.
//
// evict ends the connection. It is called at most once, with no lock held, and must not wait
// for the client.
func (g *Gate) Enter(address string, evict func()) *Visit {
	v := &Visit{Address: address, gate: g, network: networkOf(address), evict: evict}
	if g.limits.Connections == 0 {
		return v
	}
	if oldest := g.add(v); oldest != nil {
		oldest.evict()
	}
	return v
}

func (g *Gate) add(v *Visit) (evicted *Visit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	own := g.waiting[v.network]
	if own == nil {
		own = list.New()
		g.waiting[v.network] = own
	}
	v.amongOwn, v.amongAll = own.PushBack(v), g.everyone.PushBack(v)
	switch {
	case own.Len() > g.limits.Connections:
		evicted = own.Front().Value.(*Visit)
	case (g.everyone.Len()-1)/crowds >= g.limits.Connections:
		evicted = g.everyone.Front().Value.(*Visit)
	default:
		return nil
	}
	g.remove(evicted)
	return evicted
}

// remove needs mu.
func (g *Gate) remove(v *Visit) {
	if v.amongAll == nil {
		return
	}
	own := g.waiting[v.network]
	if own.Remove(v.amongOwn); own.Len() == 0 {
		delete(g.waiting, v.network)
	}
	g.everyone.Remove(v.amongAll)
	v.amongOwn, v.amongAll = nil, nil
}

// Leave stops counting a connection that has signed in or ended. It may be called again, and on nil.
func (v *Visit) Leave() {
	if v == nil {
		return
	}
	v.gate.mu.Lock()
	defer v.gate.mu.Unlock()
	v.gate.remove(v)
}

// SignIn is [Gate.CheckToken] for the connection, which leaves if its token is valid.
func (v *Visit) SignIn(check func() error) error {
	err := v.gate.CheckToken(v.Address, check)
	if err == nil {
		v.Leave()
	}
	return err
}
