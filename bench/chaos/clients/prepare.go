package clients

import (
	"context"
	"math/rand/v2"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
)

// Prepare makes the channels, and does each kind of thing once, waiting for every answer.
// So however slow the machine is, each guarantee has something to be checked on.
func (c *Clients) Prepare(ctx context.Context) error {
	t := c.newTurn(rand.New(rand.NewPCG(c.Seed, 0)))
	return inTurn(
		func() error { return t.inEachChannel(ctx, (*turn).furnish) },
		func() error { return t.open(ctx, legalCase{id: "case-0", region: launcher.HomeRegion}) },
		func() error { return t.prepareShelves(ctx) },
	)
}

func (t *turn) inEachChannel(ctx context.Context, do func(*turn, context.Context, *channel) error) error {
	var forks []*turn
	for range t.channels {
		forks = append(forks, t.fork())
	}
	return command.Each(ctx, len(forks), len(forks), func(ctx context.Context, i int) error { return do(forks[i], ctx, t.channels[i]) })
}

func (t *turn) furnish(ctx context.Context, ch *channel) error {
	user, visitor := regulars[0], visitors[0]
	var root, reply message
	steps := []func() error{
		func() error { return t.create(ctx, ch.id, ch.region, regulars...) },
		func() error {
			return t.order(ctx, history.Call{Op: history.Other, Text: "retention"}, setRetention(admin, ch.id, protocol.Retention{ColdAfter: &soon}))
		},
		func() (err error) { root, err = t.postFile(ctx, ch, user); return err },
		func() (err error) { reply, err = t.post(ctx, ch, t.draft(user), &root); return err },
		func() error { return t.send(ctx, ch.id, new(root)) },
		func() error { return t.delete(ctx, ch, reply) },
		func() error { return t.setMember(ctx, ch, visitor, history.Add) },
		func() error { return t.setMember(ctx, ch, visitor, history.Remove) },
		func() error { _, err := t.readEvents(ctx, ch.id, user, 0, pageItems); return err },
		func() error {
			if _, err := t.readEvents(ctx, ch.id, visitor, 0, pageItems); !refused(err) {
				return err
			}
			return nil
		},
	}
	for _, step := range steps {
		if err := persist(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) prepareShelves(ctx context.Context) error {
	call := history.Call{Op: history.Other, Text: "shelve"}
	err := persist(ctx, func() error { return t.cluster.AllowBothRegions(ctx, librarian.Workspace) })
	for i := 0; i < len(regions) && err == nil; i++ {
		body := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: regions[i], Region: regions[i], Members: []string{librarian.User}}
		err = t.order(ctx, call, post(librarian, "/v1/channels", body))
	}
	if err == nil {
		err = t.order(ctx, call, setRetention(librarian, "", protocol.Retention{ColdAfter: &soon}))
	}
	for moved := false; err == nil && !moved; {
		moved, err = t.shelve(ctx, launcher.HomeRegion)
	}
	return err
}
