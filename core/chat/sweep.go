package chat

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	sweepInterval = time.Second
	// parallelSweeps bounds the channels of one shard that are swept at once.
	parallelSweeps = 8
	// A step of destruction covers at most destroyEvents events, and a channel gets
	// sweepSteps steps before others have their turn.
	destroyEvents, sweepSteps = 1000, 64
)

// Copies is something outside the store that keeps part of a channel's events, such as
// their files or an index of their text.
type Copies interface {
	// Destroy removes what it has of events that the policy has let go. It is called
	// until every Copies has returned nil, so it must be harmless to repeat.
	Destroy(ctx context.Context, id store.ChannelID, doomed *store.Doomed) error
}

// Sweep follows a shard: it hides what has expired or been delivered, and destroys it.
func (s *Service) Sweep(ctx context.Context, feed *shard.Feed) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		due, err := feed.Due(ctx)
		var sweeping errgroup.Group
		sweeping.SetLimit(parallelSweeps)
		for _, id := range due {
			sweeping.Go(func() error { return s.sweep(ctx, id) })
		}
		if err = cmp.Or(err, sweeping.Wait()); err != nil && !failing && ctx.Err() == nil {
			s.Logger.Warn("cannot sweep expired messages; trying until it works", "shard", feed.Shard(), "error", err)
		}
		failing = err != nil || (failing && len(due) == 0)
	}
}

func (s *Service) sweep(ctx context.Context, id store.ChannelID) error {
	view, err := s.systemView(ctx, id) // which expires what is due by time
	if err != nil {
		return err
	}
	var undelivered error
	if view.Marks.GetCheckDelivery() {
		undelivered = s.expireDelivered(ctx, view)
	}
	for step, changed := 0, true; step < sweepSteps && changed && err == nil; step++ {
		if changed, err = s.destroy(ctx, view); changed {
			view, err = s.systemView(ctx, id)
		}
	}
	return errors.Join(undelivered, err)
}

func (s *Service) expireDelivered(ctx context.Context, view *channel.View) error {
	users := userIDs(view.Members)
	devices, err := Each(ctx, users, func(ctx context.Context, user string) ([]string, error) {
		return s.People.Devices(ctx, view.ID.Workspace, user)
	})
	if err != nil {
		return err
	}
	expire := &channel.Expire{Caller: channel.System(view.ID.Workspace), At: s.now(), Devices: make(map[string][]string)}
	for i, user := range users {
		expire.Devices[user] = devices[i]
	}
	_, err = s.do(ctx, view.ID.ID, expire)
	return err
}

// destroy takes the next step in a channel, and reports whether there was one.
func (s *Service) destroy(ctx context.Context, view *channel.View) (changed bool, err error) {
	now := s.now()
	command := &channel.Destroy{Caller: channel.System(view.ID.Workspace), Cleared: view.Marks.GetDoomed()}
	switch period := channel.Destructible(view.Summary, now); {
	case command.Cleared != nil:
		for _, copies := range s.Copies {
			err = errors.Join(err, copies.Destroy(ctx, view.ID, command.Cleared))
		}
	case period != nil:
		r := store.Range{From: period.Destroyed + 1, Through: period.Ripe, Limit: destroyEvents, MaxBytes: protocol.MaxPageBytes}
		command.Events, err = s.history(view).Read(ctx, &r)
	case view.Marks.GetDestroyAt() == 0 || view.Marks.DestroyAt > int64(now):
		return false, nil
	}
	if err != nil {
		return false, err
	}
	result, err := s.do(ctx, view.ID.ID, command)
	return result.Changed, err
}
