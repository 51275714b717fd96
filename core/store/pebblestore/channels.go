package pebblestore

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// Channel implements [store.Channels].
func (s *Store) Channel(ctx context.Context, id store.ChannelID) (store.Summary, error) {
	seats, err := s.Seats(ctx, 0, id.Workspace, []string{id.ID}, "")
	return seats[0].Summary, err
}

// Seats implements [store.Channels]. One iterator, moving forward, costs far less than
// a read for each row, and sees them all at one moment.
func (s *Store) Seats(_ context.Context, _ int, workspace string, ids []string, user string) ([]store.Seat, error) {
	seats, k := make([]store.Seat, len(ids)), newKey()
	return seats, iterate(s.db, key{tableSummary}, key{tableMember + 1}, func(rows *pebble.Iterator) (err error) {
		for i, id := range ids {
			k = k.of(tableSummary, store.ChannelID{Workspace: workspace, ID: id})
			for more := rows.SeekGE(k); more && bytes.HasPrefix(rows.Key(), k) && err == nil; more = rows.Next() {
				var value []byte
				if value, err = rows.ValueAndErr(); err == nil {
					err = seats[i].SetPart(store.Part(rows.Key()[len(k)]), value)
				}
			}
			if err = cmp.Or(err, rows.Error()); err != nil {
				return err
			}
		}
		for i, id := range ids {
			k = k.of(tableMember, store.ChannelID{Workspace: workspace, ID: id}).text(user)
			if seats[i].Head != nil && rows.SeekGE(k) && bytes.Equal(rows.Key(), k) {
				seats[i].Member, err = decodeRow[store.Member](rows)
			}
			if err = cmp.Or(err, rows.Error()); err != nil {
				return err
			}
		}
		return nil
	})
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
