package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// The numbers of the methods. They are never reused.
const (
	methodForward uint32 = iota + 1
	methodViews
	methodYield
	methodStatus
	methodAdopt
	methodGetRecord
	methodSwapRecord
	methodPutRecord
	methodListRecords
	methodNamed
	methodChannelsOf
	methodExisting
	methodMembers
	methodBucketOf
	methodBucketAt
	methodEvents
	methodEventsAt
	methodRows
	methodScanRows
	methodPublicChannels
	methodColdEvents
	methodColdEventsAt
	methodColdEventBy
)

// callTimeout bounds the serving of one call.
const callTimeout = 15 * time.Second

// retryPauses come before each of the five retries of a call whose core was not
// there, or did not own the shard. Together they outlast the 2 s in which a silent
// core is given up, and its successor's takeover.
var retryPauses = [...]time.Duration{20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond, time.Second, 2 * time.Second}

// body is a message of calls.proto.
type body[T any] interface {
	*T
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// method is something that one core asks of another, or of itself.
type method[In, Out any] struct {
	number uint32
	serve  func(context.Context, *Node, *In) (*Out, error)
}

func call[In, Out any, PIn body[In], POut body[Out]](ctx context.Context, n *Node, peer *Peer, m method[In, Out], in *In) (*Out, error) {
	if peer.Call == nil {
		return m.serve(ctx, n, in)
	}
	request, err := PIn(in).MarshalVT()
	if err != nil {
		return nil, err
	}
	response, err := peer.Call(ctx, m.number, request)
	if err != nil {
		return nil, err
	}
	out := new(Out)
	return out, POut(out).UnmarshalVT(response)
}

func serve[In, Out any, PIn body[In], POut body[Out]](ctx context.Context, n *Node, m method[In, Out], request []byte) ([]byte, error) {
	in := new(In)
	if err := PIn(in).UnmarshalVT(request); err != nil {
		return nil, err
	}
	out, err := m.serve(ctx, n, in)
	if err != nil {
		return nil, err
	}
	return POut(out).MarshalVT()
}

// Answer starts on another core's call without blocking, and keeps request. The call
// goes no further once ctx ends, as it must by Close. reply is called once, and its error is a *protocol.Error.
func (n *Node) Answer(ctx context.Context, number uint32, request []byte, reply func([]byte, error)) {
	started := n.spawn(func() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		response, err := n.dispatch(ctx, number, request)
		if err != nil {
			reply(nil, n.refusal(cmp.Or(ctx.Err(), err))) // a caller that has gone is no failure
			return
		}
		reply(response, nil)
	})
	if !started {
		reply(nil, stopping())
	}
}

func stopping() error { return protocol.Errorf(protocol.CodeShuttingDown, "the core is stopping") }

func (n *Node) refusal(err error) error {
	if n.ctx.Err() != nil {
		return stopping()
	}
	return shard.Explain(n.Logger, err)
}

func (n *Node) dispatch(ctx context.Context, number uint32, request []byte) ([]byte, error) {
	switch number {
	case methodForward:
		return serve(ctx, n, forwardMethod(), request)
	case methodViews:
		return serve(ctx, n, viewsMethod(), request)
	case methodYield:
		return serve(ctx, n, yieldMethod(), request)
	case methodStatus:
		return serve(ctx, n, statusMethod(), request)
	case methodNamed:
		return serve(ctx, n, namedMethod(), request)
	case methodAdopt, methodGetRecord, methodSwapRecord, methodPutRecord, methodListRecords:
		return serve(ctx, n, recordMethod(number), request)
	case methodChannelsOf, methodExisting, methodMembers, methodBucketOf, methodBucketAt, methodEvents, methodEventsAt,
		methodRows, methodScanRows, methodPublicChannels, methodColdEvents, methodColdEventsAt, methodColdEventBy:
		return serve(ctx, n, readMethod(number), request)
	default:
		return nil, fmt.Errorf("another core called method %d, which this version does not have", number)
	}
}

// tryElsewhere reports whether err says only that the wrong core was asked.
func tryElsewhere(err error) bool {
	return errors.Is(err, shard.ErrNotOwner) || errors.Is(err, ErrNoAnswer) || protocol.HasCode(err, protocol.CodeShuttingDown)
}

// retry calls try with the latest topology until the right core has answered.
func (n *Node) retry(ctx context.Context, region string, try func(*topology) error) error {
	err := try(n.topology.Load())
	for _, pause := range retryPauses {
		if !tryElsewhere(err) {
			return err
		}
		select {
		case <-time.After(pause):
			err = try(n.topology.Load())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if tryElsewhere(err) {
		return channel.RegionsDown(region)
	}
	return err
}

// inRegion calls this core if it is in region, and otherwise one that is: the owner
// of about, which only spreads the load. It fails at once if there is none.
func inRegion[In, Out any, PIn body[In], POut body[Out]](ctx context.Context, n *Node, region string, about store.ChannelID, m method[In, Out], in *In) (out *Out, err error) {
	if region == n.Region && (!n.CallerOnly || m.number != methodNamed) {
		return m.serve(ctx, n, in)
	}
	err = n.retry(ctx, region, func(t *topology) (err error) {
		peer := t.ownerOf(region, about)
		if peer == nil {
			return channel.RegionsDown(region)
		}
		out, err = call[In, Out, PIn, POut](ctx, n, peer, m, in)
		return err
	})
	return out, err
}

// eachPeer visits every other core, side by side.
func (n *Node) eachPeer(visit func(*Peer)) {
	var visits sync.WaitGroup
	for _, peer := range n.topology.Load().peers {
		visits.Go(func() { visit(peer) })
	}
	visits.Wait()
}
