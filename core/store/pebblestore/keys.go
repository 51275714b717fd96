package pebblestore

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// FindKey implements [store.Keys].
func (s *Store) FindKey(_ context.Context, id store.ChannelID, day store.Day, digest store.KeyDigest) (*store.Keyed, error) {
	return getRecord[store.Keyed](s, append(newKey().keysOf(id, day), digest[:]...))
}

// ScanKeys implements [store.Keys].
func (s *Store) ScanKeys(_ context.Context, id store.ChannelID, day store.Day, visit func(store.KeyDigest)) error {
	prefix := newKey().keysOf(id, day)
	return s.scan(prefix, prefix.end(), func(k, _ []byte) (bool, error) {
		visit(store.KeyDigest(k[len(prefix):]))
		return true, nil
	})
}

// ForgetKeys implements [store.Keys].
func (s *Store) ForgetKeys(_ context.Context, before store.Day) error {
	return s.db.DeleteRange(key{tableKey}, key{tableKey}.number(uint64(before)), pebble.NoSync)
}
