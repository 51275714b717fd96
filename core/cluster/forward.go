package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// forwardBytes ends a batch of one channel's requests.
	forwardBytes = 1 << 20
)

// outbox holds requests on their way to their owners. A channel has one batch out at
// a time, wherever its owner is, so no retry can pass a later request; the next
// batch gathers meanwhile, as it would for a commit.
// Overflow: a request that the gauge sheds is refused.
type outbox struct {
	mu      sync.Mutex
	waiting map[store.ChannelID][]*shard.Request // has an entry while a channel is being carried
	load    *overload.Gauge
}

// Submit implements chat.Backend.
func (n *Node) Submit(requests ...*shard.Request) error {
	id, o := requests[0].Channel, &n.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.load.Sheds(overload.Commands) {
		return overload.Refusal()
	}
	waiting, carried := o.waiting[id]
	if !carried && !n.spawn(func() { n.carry(id) }) {
		return stopping()
	}
	for _, r := range requests {
		if r.Command.Keys().Own == "" {
			r.Command.Origin().RelayKey = rand.Text()
		}
		o.load.Add(r.Cost())
	}
	if o.waiting == nil {
		o.waiting = make(map[store.ChannelID][]*shard.Request)
	}
	o.waiting[id] = append(waiting, requests...)
	return nil
}

// next forgets a batch that is done, and returns a channel's next. If there is none,
// the channel is no longer being carried.
func (o *outbox) next(id store.ChannelID, done []*shard.Request) []*shard.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range done {
		o.load.Add(-r.Cost())
	}
	clear(done)
	waiting, count := o.waiting[id], 0
	for bytes := 0; count < len(waiting) && bytes < forwardBytes; count++ {
		bytes += waiting[count].Cost()
	}
	if o.waiting[id] = waiting[count:]; count == 0 {
		delete(o.waiting, id)
	}
	return waiting[:count:count]
}

var replyBatches = sync.Pool{New: func() any { return new(fanout.Batch) }}

func (n *Node) carry(id store.ChannelID) {
	for batch := n.outbox.next(id, nil); len(batch) > 0; batch = n.outbox.next(id, batch) {
		unanswered, err := n.deliver(id, batch)
		if err != nil {
			refusal := n.refusal(err)
			reply(unanswered, func(int) outcome { return outcome{err: refusal} })
		}
	}
}

// deliver gets each request decided and replies to it, or returns those for which it could not.
func (n *Node) deliver(id store.ChannelID, batch []*shard.Request) (unanswered []*shard.Request, err error) {
	region, err := n.RegionOf(n.ctx, id)
	if err != nil {
		return batch, err
	}
	err = n.retry(n.ctx, region, func(t *topology) error {
		if batch = dropAbandoned(batch); len(batch) == 0 {
			return nil
		}
		outcomes, err := n.decideAt(t.ownerOf(region, id), id, batch)
		if err != nil {
			return err
		}
		// Whatever follows a request that must go elsewhere goes with it, to keep its place.
		decided := 0
		for decided < len(batch) && !tryElsewhere(outcomes[decided].err) {
			decided++
		}
		reply(batch[:decided], func(i int) outcome { return outcomes[i] })
		if batch = batch[decided:]; len(batch) > 0 {
			return shard.ErrNotOwner
		}
		return nil
	})
	return batch, err
}

// dropAbandoned returns the requests that somebody still waits for, in a new slice.
func dropAbandoned(batch []*shard.Request) []*shard.Request {
	return slices.DeleteFunc(slices.Clone(batch), func(r *shard.Request) bool {
		select {
		case <-r.Abandoned:
			return true
		default:
			return false
		}
	})
}

func reply(requests []*shard.Request, outcomeOf func(int) outcome) {
	out := replyBatches.Get().(*fanout.Batch)
	defer replyBatches.Put(out)
	for i, r := range requests {
		o := outcomeOf(i)
		r.Replier.Reply(out, o.result, o.err)
	}
	out.Flush()
}

func (n *Node) decideAt(owner *Peer, id store.ChannelID, batch []*shard.Request) ([]outcome, error) {
	if owner == nil {
		return nil, ErrNoAnswer
	}
	commands := make([]channel.Command, len(batch))
	for i, r := range batch {
		commands[i] = r.Command
	}
	if owner.Call == nil {
		return n.decideHere(n.ctx, id, commands)
	}
	forward := &Forward{Channel: refOf(id), Commands: make([]*Command, len(batch))}
	for i, command := range commands {
		var err error
		if forward.Commands[i], err = encodeCommand(command); err != nil {
			return nil, err
		}
	}
	answer, err := call(n.ctx, n, owner, forwardMethod(), forward)
	if err != nil {
		return nil, err
	}
	if len(answer.Outcomes) != len(batch) {
		return nil, fmt.Errorf("core %s gave %d outcomes for %d commands", owner.Name, len(answer.Outcomes), len(batch))
	}
	outcomes := make([]outcome, len(batch))
	for i, wire := range answer.Outcomes {
		outcomes[i] = decodeOutcome(wire)
	}
	return outcomes, nil
}

func forwardMethod() method[Forward, Outcomes] {
	return method[Forward, Outcomes]{methodForward, func(ctx context.Context, n *Node, forward *Forward) (_ *Outcomes, err error) {
		id, commands := forward.Channel.channelID(), make([]channel.Command, len(forward.Commands))
		for i, wire := range forward.Commands {
			if commands[i], err = decodeCommand(id.Workspace, wire); err != nil {
				return nil, err
			}
		}
		outcomes, err := n.decideHere(ctx, id, commands)
		answer := &Outcomes{Outcomes: make([]*Outcome, len(outcomes))}
		for i, o := range outcomes {
			answer.Outcomes[i] = encodeOutcome(o)
		}
		return answer, err
	}}
}

// decideHere has this core's shard decide some commands, and waits for their outcomes.
func (n *Node) decideHere(ctx context.Context, id store.ChannelID, commands []channel.Command) ([]outcome, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	n.awaitShard(ctx, id.Shard(n.Shards.Count()))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	requests, outcomes := make([]*shard.Request, len(commands)), make([]outcome, len(commands))
	for i, command := range commands {
		requests[i] = &shard.Request{Channel: id, Command: command, Replier: shard.NewWaiter()}
	}
	refused := n.Shards.Submit(requests...)
	for i, r := range requests {
		if outcomes[i].err = refused; refused == nil {
			outcomes[i].result, outcomes[i].err = r.Replier.(shard.Waiter).Wait(ctx)
		}
	}
	return outcomes, ctx.Err()
}
