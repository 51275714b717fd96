package rediscache

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// keysPerSeat are one for each part of the summary, and the member's.
const keysPerSeat = store.PartCount + 1

// Seats implements [store.Channels]. It costs one round trip if every seat is cached.
func (s *Store) Seats(ctx context.Context, shard int, workspace string, ids []string, user string) ([]store.Seat, error) {
	cache := s.shard(shard)
	before := cache.snapshot()
	if before.space == "" || len(ids) == 0 {
		return s.Store.Seats(ctx, shard, workspace, ids, user)
	}
	channels := make([]store.ChannelID, len(ids))
	for i, id := range ids {
		channels[i] = store.ChannelID{Workspace: workspace, ID: id}
	}
	values := s.lookUp(ctx, cache, before, channels, user)

	seats := make([]store.Seat, len(ids))
	var missed []int
	var missedIDs []string
	for i, id := range channels {
		hit := false
		if values != nil && before.changing[id] == nil {
			seats[i], hit = decodeSeat(values[i*keysPerSeat:])
		}
		if !hit {
			missed, missedIDs = append(missed, i), append(missedIDs, id.ID)
		}
	}
	if len(missed) == 0 {
		return seats, nil
	}
	stored, err := s.Store.Seats(ctx, shard, workspace, missedIDs, user)
	if err != nil {
		return nil, err
	}
	fill := entries{space: before.space}
	for n, i := range missed {
		// A channel that does not exist may yet be moved here, by no projection of this owner's.
		if seats[i] = stored[n]; seats[i].Head != nil && before.changing[channels[i]] == nil {
			fill.addSeat(channels[i], user, stored[n])
		}
	}
	// What was read is from before any later projection, which either overwrites the
	// fill or, by moving the watermark first, refuses it. A fill that fails does no harm.
	if values != nil && len(fill.keys) > 0 && cache.snapshot().projections == before.projections {
		s.put(ctx, fill, before.watermark, before.watermark)
	}
	return seats, nil
}

// lookUp returns keysPerSeat values for each channel, or nil if Redis is of no use.
func (s *Store) lookUp(ctx context.Context, cache *shardCache, before snapshot, channels []store.ChannelID, user string) []any {
	space, keys := before.space, make([]string, 0, keysPerSeat*len(channels))
	for _, id := range channels {
		for _, part := range store.AllParts() {
			keys = append(keys, space.part(part, id))
		}
		keys = append(keys, space.member(id, user))
	}
	values, watermark, ok := s.get(ctx, space, keys)
	if ok && watermark < before.watermark {
		cache.abandon(space)
		return nil
	}
	return values
}

func decodeSeat(values []any) (seat store.Seat, hit bool) {
	hit = decode(values[keysPerSeat-1], func(value []byte) (err error) {
		seat.Member, err = store.Decode[store.Member](value)
		return err
	})
	for i, part := range store.AllParts() {
		hit = hit && decode(values[i], func(value []byte) error { return seat.SetPart(part, value) })
	}
	return seat, hit
}
