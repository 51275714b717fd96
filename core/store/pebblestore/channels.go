package pebblestore

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// Channel implements [store.Channels].
func (s *Store) Channel(_ context.Context, id store.ChannelID) (*store.Info, *store.Head, error) {
	head, err := getRecord[store.Head](s, newKey().of(tableHead, id))
	if head == nil {
		return nil, nil, err
	}
	info, err := getRecord[store.Info](s, newKey().of(tableInfo, id))
	return info, head, err
}

// Seats implements [store.Channels].
func (s *Store) Seats(ctx context.Context, _ int, workspace string, ids []string, user string) (_ []store.Seat, err error) {
	seats := make([]store.Seat, len(ids))
	for i := range seats {
		seat, id := &seats[i], store.ChannelID{Workspace: workspace, ID: ids[i]}
		if seat.Info, seat.Head, err = s.Channel(ctx, id); seat.Head != nil && err == nil {
			seat.Member, err = getRecord[store.Member](s, newKey().of(tableMember, id).text(user))
		}
		if err != nil {
			return nil, err
		}
	}
	return seats, nil
}

// Members implements [store.Channels].
func (s *Store) Members(_ context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	var members []*store.Member
	lower, upper := newKey().of(tableMember, id).text(after).end(), newKey().of(tableMember, id).end()
	err := s.scan(lower, upper, func(_, value []byte) (bool, error) {
		member, err := store.Decode[store.Member](value)
		members = append(members, member)
		return len(members) < limit, err
	})
	return members, err
}

// ChannelsOf implements [store.Channels].
func (s *Store) ChannelsOf(_ context.Context, workspace, user string) ([]string, error) {
	var ids []string
	prefix := newKey().membership(workspace, user)
	err := s.scan(prefix, prefix.end(), func(k, _ []byte) (bool, error) {
		ids = append(ids, string(k[len(prefix):len(k)-1]))
		return true, nil
	})
	return ids, err
}
