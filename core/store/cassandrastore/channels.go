package cassandrastore

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
)

// seatReaders bounds the reads that one call of Seats has in flight.
const seatReaders = 16

// Channel implements [store.Channels].
func (s *Store) Channel(ctx context.Context, id store.ChannelID) (store.Summary, error) {
	seat, err := s.readSeat(ctx, id)
	return seat.Summary, err
}

// Seats implements [store.Channels].
func (s *Store) Seats(ctx context.Context, _ int, workspace string, ids []string, user string) ([]store.Seat, error) {
	seats := make([]store.Seat, len(ids))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(seatReaders)
	for i, id := range ids {
		readers.Go(func() (err error) {
			seats[i], err = s.readSeat(ctx, store.ChannelID{Workspace: workspace, ID: id}, memberName(user))
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return seats, nil
}

func (s *Store) readSeat(ctx context.Context, id store.ChannelID, names ...[]byte) (seat store.Seat, err error) {
	for _, part := range store.AllParts() {
		names = append(names, key{byte(part)})
	}
	rows, err := s.db.get(ctx, tableState, channelPartition(id), names...)
	for i := 0; i < len(rows) && err == nil; i++ {
		if r := rows[i]; r.name[0] == rowMember {
			seat.Member, err = decodeMember(r)
		} else {
			err = seat.SetPart(store.Part(r.name[0]), r.value)
		}
	}
	// A new channel's members are stored before its head, which is what makes it exist.
	if err != nil || seat.Head == nil {
		return store.Seat{}, err
	}
	return seat, nil
}

// decodeMember returns nil for a member who was removed.
func decodeMember(r row) (*store.Member, error) {
	if len(r.value) == 0 {
		return nil, nil
	}
	return store.Decode[store.Member](r.value)
}

// Members implements [store.Channels].
func (s *Store) Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	var members []*store.Member
	rest := selection{table: tableState, partition: channelPartition(id), from: memberName(after).next(), before: key{rowMember + 1}, page: limit}
	err := s.db.scan(ctx, rest, func(r row) (bool, error) {
		member, err := decodeMember(r)
		if member != nil {
			members = append(members, member)
		}
		return len(members) < limit, err
	})
	return members, err
}

// ChannelsOf implements [store.Channels].
func (s *Store) ChannelsOf(ctx context.Context, workspace, user string) ([]string, error) {
	var ids []string
	err := s.db.scan(ctx, wholePartition(tableState, userPartition(workspace, user)), func(r row) (bool, error) {
		ids = append(ids, string(r.name))
		return true, nil
	})
	return ids, err
}
