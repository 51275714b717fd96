package pebblestore

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// Rows implements [store.History].
func (s *Store) Rows(_ context.Context, partition store.Partition, names []string) (entries []*store.Entry, err error) {
	prefix := newKey().partition(partition)
	err = iterate(s.db, prefix, prefix.end(), func(rows *pebble.Iterator) (err error) {
		k := newKey().partition(partition)
		for i, more := 0, true; i < len(names) && more && err == nil; i++ {
			// Most names have no row, and are passed without a seek.
			if k = append(k[:len(prefix)], names[i]...); i == 0 || bytes.Compare(rows.Key(), k) < 0 {
				more = rows.SeekGE(k)
			}
			if more && bytes.Equal(rows.Key(), k) {
				entries, err = appendEntry(entries, rows, len(prefix))
			}
		}
		return err
	})
	return entries, err
}

// ScanRows implements [store.History].
func (s *Store) ScanRows(_ context.Context, partition store.Partition, r store.RowRange) (entries []*store.Entry, err error) {
	prefix := newKey().partition(partition)
	upper := prefix.end()
	if r.Before != "" {
		upper = append(newKey().partition(partition), max(r.From, r.Before)...)
	}
	err = iterate(s.db, append(newKey().partition(partition), r.From...), upper, func(rows *pebble.Iterator) (err error) {
		start, advance := rows.First, rows.Next
		if r.Descending {
			start, advance = rows.Last, rows.Prev
		}
		for more := start(); more && len(entries) < r.Limit && err == nil; more = advance() {
			entries, err = appendEntry(entries, rows, len(prefix))
		}
		return err
	})
	return entries, err
}

func appendEntry(entries []*store.Entry, rows *pebble.Iterator, prefixBytes int) ([]*store.Entry, error) {
	value, err := rows.ValueAndErr()
	return append(entries, &store.Entry{Name: bytes.Clone(rows.Key()[prefixBytes:]), Value: bytes.Clone(value)}), err
}

func (w *writer) putRows(rows map[store.RowKey]*store.Row) {
	var dropped []store.Partition
	for name, row := range rows {
		switch k := append(w.key.partition(name.Partition), name.Name...); {
		case row.DropsPartition():
			dropped = append(dropped, name.Partition)
		case len(row.Value) == 0:
			w.delete(k)
		default:
			w.set(k, row.Value)
		}
	}
	for _, partition := range dropped {
		k := w.key.partition(partition)
		w.err = cmp.Or(w.err, w.batch.DeleteRange(k, k.end(), nil))
	}
}
