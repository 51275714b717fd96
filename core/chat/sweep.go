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
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	sweepInterval = time.Second
	// parallelSweeps bounds the channels of one shard that are swept at once.
	parallelSweeps = 8
	// sweepSteps is how many a channel gets before others have their turn.
	sweepSteps = 64
	// hurriedRounds bounds the waits of one who hurries, since more may always expire.
	hurriedRounds = 3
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
	view, err := s.SystemView(ctx, id) // which expires what is due by time
	if err != nil {
		return err
	}
	var undelivered error
	if view.Marks.GetCheckDelivery() {
		undelivered = s.expireDelivered(ctx, view)
	}
	for step, more := 0, true; step < sweepSteps && more && err == nil; step++ {
		if _, more, err = s.doChore(ctx, view, false); more {
			view, err = s.SystemView(ctx, id)
		}
	}
	if protocol.HasCode(err, protocol.CodeOutOfOrder) {
		err = nil // it is still due
	}
	return errors.Join(undelivered, err)
}

// SweepNow hides what is due in some channels of this node's region, destroys all that
// the policy lets go, and returns when that is done. It carries on past a channel that fails.
func (s *Service) SweepNow(ctx context.Context, ids []store.ChannelID) (failure error) {
	for round := 0; round < hurriedRounds && len(ids) > 0; round++ {
		if round > 0 {
			retry.Sleep(ctx, channel.RipeningTime, nil)
		}
		type outcome struct {
			ripening bool
			err      error
		}
		outcomes, _ := Each(ctx, ids, func(ctx context.Context, id store.ChannelID) (o outcome, _ error) {
			o.ripening, o.err = s.hurry(ctx, id)
			return o, nil
		})
		var left []store.ChannelID
		for i, o := range outcomes {
			if failure = cmp.Or(failure, o.err); o.ripening {
				left = append(left, ids[i])
			}
		}
		ids = left
	}
	return failure
}

// hurry does every chore that can be done now, and reports whether more is ripening.
func (s *Service) hurry(ctx context.Context, id store.ChannelID) (ripening bool, err error) {
	err = Persist(ctx, func() error {
		for {
			view, err := s.SystemView(ctx, id)
			if err != nil || view.Info == nil {
				return err
			}
			if view.ColdFailure != nil {
				return view.ColdFailure
			}
			sweeping, more, err := s.doChore(ctx, view, true)
			if !more {
				ripening = err == nil && sweeping.Ripening()
				return err
			}
		}
	})
	return ripening, err
}

// Persist calls try until it is neither overtaken nor shed. It gives up after about a minute.
func Persist(ctx context.Context, try func() error) error {
	const tries, firstWait, longestWait = 64, 2 * time.Millisecond, time.Second
	for failures := 1; ; failures++ {
		err := try()
		if failures == tries || ctx.Err() != nil || (!protocol.HasCode(err, protocol.CodeOutOfOrder) && !protocol.HasCode(err, protocol.CodeOverloaded)) {
			return err
		}
		retry.Sleep(ctx, retry.Backoff(firstWait, longestWait, failures), nil)
	}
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
	_, err = s.Do(ctx, view.ID.ID, expire)
	return err
}
