package cluster

import (
	"context"
	"sync"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
)

func namedMethod() method[Named, Named] {
	return method[Named, Named]{methodNamed, func(ctx context.Context, n *Node, in *Named) (*Named, error) {
		body, err := n.Serve(ctx, in.Name, in.Body)
		return &Named{Body: body}, err
	}}
}

// LocalRegion implements [peers.Peers].
func (n *Node) LocalRegion() string { return n.Region }

// Changed implements [peers.Peers].
func (n *Node) Changed() <-chan struct{} { return n.topology.Load().replaced }

// InRegion implements [peers.Peers].
func (n *Node) InRegion(ctx context.Context, region, name string, body []byte) ([]byte, error) {
	out, err := inRegion(ctx, n, region, store.ChannelID{Workspace: n.Name, ID: name}, namedMethod(), &Named{Name: name, Body: body})
	return out.GetBody(), err
}

// AtOwner implements [peers.Routed].
func (n *Node) AtOwner(ctx context.Context, region, key, name string, body []byte) ([]byte, error) {
	var out *Named
	err := n.retry(ctx, region, func(t *topology) (err error) {
		if owner := t.ownerOf(region, store.ChannelID{Workspace: key}); owner != nil {
			out, err = call(ctx, n, owner, namedMethod(), &Named{Name: name, Body: body})
		} else {
			out, err = inRegion(ctx, n, region, store.ChannelID{}, namedMethod(), &Named{Name: name, Body: body})
		}
		return err
	})
	return out.GetBody(), err
}

// Everywhere implements [peers.Peers].
func (n *Node) Everywhere(ctx context.Context, name string, body []byte) []peers.Answer {
	cores := n.topology.Load().peers
	if !n.CallerOnly {
		cores = append([]*Peer{n.self(true)}, cores...)
	}
	answers := make([]peers.Answer, len(cores))
	var calling sync.WaitGroup
	for i, core := range cores {
		calling.Go(func() {
			out, err := call(ctx, n, core, namedMethod(), &Named{Name: name, Body: body})
			answers[i] = peers.Answer{Core: core.Name, Region: core.Region, Body: out.GetBody(), Err: err}
		})
	}
	calling.Wait()
	return answers
}
