package cassandrastore

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// FindKey implements [store.Keys].
func (s *Store) FindKey(ctx context.Context, id store.ChannelID, day store.Day, digest store.KeyDigest) (*store.Keyed, error) {
	// A row's name is the digest and then the record, which never starts with 0xff.
	prefix := key(digest[:])
	found, err := s.db.first(ctx, selection{table: tableKeys, partition: keysPartition(id, day), from: prefix, before: prefix.with(key{0xff})})
	if found == nil {
		return nil, err
	}
	return store.Decode[store.Keyed](found.name[len(digest):])
}

// ScanKeys implements [store.Keys].
func (s *Store) ScanKeys(ctx context.Context, id store.ChannelID, day store.Day, visit func(store.KeyDigest)) error {
	return s.db.scan(ctx, wholePartition(tableKeys, keysPartition(id, day)), func(r row) (bool, error) {
		visit(store.KeyDigest(r.name))
		return true, nil
	})
}

// ForgetKeys implements [store.Keys]. It has nothing to do: the table's rows expire.
func (s *Store) ForgetKeys(context.Context, store.Day) error { return nil }
