package clients

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/protocol"
)

// Settle returns once every channel has taken a message, and each regular's device has
// been audited for all that was acknowledged by then.
func (c *Clients) Settle(ctx context.Context) error {
	t := c.newTurn(rand.New(rand.NewPCG(c.Seed, uint64(c.texts.Load()))))
	err := t.inEachChannel(ctx, func(t *turn, ctx context.Context, ch *channel) error {
		_, err := t.post(ctx, ch, t.draft(pick(t.random, regulars)), nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("send to every channel: %w", err)
	}
	heads := map[string]uint64{}
	for _, ch := range c.channels {
		heads[ch.id] = ch.reached()
	}
	return command.Each(ctx, len(regulars), len(regulars), func(ctx context.Context, i int) error { return c.devices[regulars[i]].audit(ctx, heads) })
}

// Finish follows the last fault and the end of the load. It has all that is due destroyed
// or moved, reads everything back, and records the export that the checker takes as the truth.
func (c *Clients) Finish(ctx context.Context) error {
	t := c.newTurn(rand.New(rand.NewPCG(c.Seed, 0)))
	for _, step := range []func(context.Context) error{t.outwait, t.lastPass, t.readBack, t.outwait} {
		// What went before is still worth checking, so the export is made in any case.
		bounded, cancel := context.WithTimeout(ctx, c.Patience)
		c.complain(ctx, step(bounded))
		cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	return t.export(ctx)
}

// outwait waits until every ts is old, though a clock that ran fast gave it.
func (t *turn) outwait(ctx context.Context) error {
	t.mu.Lock()
	latest := t.latest
	t.mu.Unlock()
	return command.Sleep(ctx, time.Until(latest.Time())+2*time.Duration(soon))
}

func (t *turn) lastPass(ctx context.Context) error {
	return persist(ctx, func() error {
		run, err := t.pass(ctx, admin, history.Other, func() {})
		if err == nil && run.State != protocol.JobDone {
			return fmt.Errorf("the last pass is %s: %w", run.State, run.Error)
		}
		return err
	})
}

func (t *turn) readBack(ctx context.Context) error {
	for _, l := range t.expiring {
		call := history.Call{Op: history.Hidden, Channel: l.id}
		if _, err := insist(ctx, t, call, get(member(l.id), "/v1/channels/%s/messages", l.id), noteMessages); err != nil {
			return err
		}
	}
	return t.inEachChannel(ctx, (*turn).readAll)
}

func (t *turn) readAll(ctx context.Context, ch *channel) (err error) {
	user := regulars[0]
	for after, more := uint64(0), true; more && err == nil; {
		err = persist(ctx, func() error {
			page, err := t.readEvents(ctx, ch.id, user, after, protocol.MaxPageItems)
			after, more = after+uint64(len(page.Events)), page.HasMore
			return err
		})
	}
	for before, more := (history.Item{}), true; more && err == nil; {
		err = persist(ctx, func() error {
			page, err := t.readMessages(ctx, ch.id, user, before, protocol.MaxPageItems)
			if more = page.HasMore && len(page.Messages) > 0; more {
				before = history.OfMessage(&page.Messages[len(page.Messages)-1])
			}
			return err
		})
	}
	for i := 0; i < len(ch.withFiles) && err == nil; i++ {
		if err = persist(ctx, func() error { return t.download(ctx, user, ch.withFiles[i]) }); refused(err) {
			err = nil // the checker knows whether its message was deleted
		}
	}
	return err
}
