package mover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// batchChannels is about how many due channels are held at once.
	batchChannels = 20_000
	indexPage     = 2000
	// A scheduled pass leaves a channel until its oldest hot event is this much overdue, or
	// a quarter of cold_after if that is less, so that it gains a segment a week at most.
	longestSlack = 7 * 24 * time.Hour
	// clockMargin allows for the difference between two nodes' clocks.
	clockMargin = 5 * time.Minute
)

var kinds = []protocol.Kind{protocol.KindDM, protocol.KindGroup, protocol.KindPrivate, protocol.KindPublic}

// dueChannel is a channel whose frontier is behind its cutoff.
type dueChannel struct {
	id     string
	kind   protocol.Kind
	cutoff int64
	// filedAt is the ts under which the index has it, or zero. The work keeps it true.
	filedAt int64
}

// lowWater says where an age's indexes start to matter. Cassandra keeps a tombstone for each
// row that has left one, which a scan from the start would have to step over.
type lowWater struct {
	// It holds for this revision of the policy, unless a channel has been backdated since At.
	Revision uint64 `json:"revision"`
	At       int64  `json:"at"`
	// From is a ts below which only channels with a rule of their own are filed.
	From map[protocol.Kind]int64 `json:"from"`
}

// search finds a workspace's channels that are due by one age, and hands them to work in batches.
type search struct {
	*pass
	age  store.Age
	work func(context.Context, []*dueChannel) error

	from, next lowWater
	batch      []*dueChannel
	// left are the shards that have not been searched.
	left    []int
	failure error
}

func (p *pass) eachDue(ctx context.Context, age store.Age, work func(context.Context, []*dueChannel) error) error {
	s := &search{pass: p, age: age, work: work, left: p.shards}
	name := store.RecordName{Workspace: p.workspace, Group: "tiering-low-water", Name: string(rune(age))}
	stored, err := get[lowWater](ctx, p.Store, name)
	if err != nil {
		return err
	}
	if stored != nil && stored.Revision == p.policy.Revision && p.backdatedAt < stored.At-clockMargin.Microseconds() {
		s.from = *stored
	}
	s.next = lowWater{Revision: p.policy.Revision, At: int64(p.began), From: make(map[protocol.Kind]int64)}
	for _, kind := range kinds {
		_, dueBy := s.cutoffs(kind, "")
		s.next.From[kind] = max(0, min(dueBy, int64(p.began)-(shard.Backdating+clockMargin).Microseconds()))
	}
	if err = p.patiently(ctx, func() error { return s.round(ctx) }); s.failure != nil {
		return s.failure
	} else if err != nil {
		return err
	}
	return put(ctx, p.Store, name, &s.next)
}

// cutoffs returns the ts that a channel's frontier is to pass, and the ts behind which it is
// worth doing so. They are zero for never.
func (s *search) cutoffs(kind protocol.Kind, id string) (cutoff, dueBy int64) {
	cutoff = s.policy.Cutoff(s.age, kind, id, s.began)
	if !s.scheduled || s.age != store.AgeCold {
		return cutoff, cutoff
	}
	return cutoff, max(0, cutoff-min(longestSlack.Microseconds(), (int64(s.began)-cutoff)/4))
}

// round searches the shards that are left, and leaves those that another mover has.
func (s *search) round(ctx context.Context) error {
	shards := s.left
	s.left = nil
	for _, number := range shards {
		if err := s.inShard(ctx, number); errors.Is(err, errBusy) {
			s.left = append(s.left, number)
		} else if err != nil {
			s.lease.release(ctx)
			return err
		}
	}
	if err := s.endBatch(ctx); err != nil || s.left == nil {
		return err
	}
	return errBusy
}

func (s *search) inShard(ctx context.Context, number int) error {
	claimed := false
	take := func(c *dueChannel) error {
		if !claimed {
			if err := s.lease.claim(ctx, s.workspace, fmt.Sprintf("shard/%c/%d", s.age, number)); err != nil {
				return err
			}
		}
		if s.batch = append(s.batch, c); len(s.batch) < batchChannels {
			claimed = true
			return nil
		}
		claimed = false
		return s.endBatch(ctx)
	}
	for _, kind := range kinds {
		if err := s.inIndex(ctx, number, kind, take); err != nil {
			return err
		}
	}
	return s.withOwnRules(ctx, number, take)
}

func (s *search) inIndex(ctx context.Context, number int, kind protocol.Kind, take func(*dueChannel) error) error {
	cutoff, dueBy := s.cutoffs(kind, "")
	for place, more := store.Number(uint64(s.from.From[kind])), dueBy > 0; more; {
		page, err := history.AgedChannels(ctx, s.Store, s.age.Index(number, s.workspace, string(kind)), place, dueBy, indexPage)
		for i := 0; i < len(page) && err == nil; i++ {
			place = page[i].Place()
			if _, own := s.policy.Channels[page[i].ID]; !own {
				err = take(&dueChannel{id: page[i].ID, kind: kind, cutoff: cutoff, filedAt: page[i].NextTS})
			}
		}
		if more = len(page) == indexPage; err != nil {
			return err
		}
	}
	return nil
}

func (s *search) withOwnRules(ctx context.Context, number int, take func(*dueChannel) error) error {
	for name := range s.policy.Channels {
		id := store.ChannelID{Workspace: s.workspace, ID: name}
		if id.Shard(s.Shards) != number {
			continue
		}
		summary, err := s.Store.Channel(ctx, id)
		if err == nil && summary.Info != nil && (s.age != store.AgeCold || !summary.Info.Temporary) {
			kind, frontier := channel.KindOf(summary.Info), summary.Frontier(s.age)
			if cutoff, dueBy := s.cutoffs(kind, name); frontier.Behind(dueBy) {
				err = take(&dueChannel{id: name, kind: kind, cutoff: cutoff, filedAt: frontier.NextTs})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endBatch does the batch's work, and gives up its shards. It returns only what ends the search.
func (s *search) endBatch(ctx context.Context) error {
	batch := s.batch
	if s.batch = nil; len(batch) == 0 {
		return nil
	}
	defer s.lease.release(ctx)
	err := s.work(ctx, batch)
	for _, c := range batch {
		if _, own := s.policy.Channels[c.id]; !own && c.filedAt != 0 {
			s.next.From[c.kind] = min(s.next.From[c.kind], c.filedAt)
		}
	}
	if s.failure == nil {
		s.failure = err
	}
	// Retention goes on without object storage, for the sake of what is hot.
	if endsPass(err) && s.age == store.AgeCold {
		return err
	}
	return ctx.Err()
}
