package pebblestore

import (
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// partBytes is the size at which a part of a snapshot ends.
const partBytes = 4 << 20

// Snapshot returns every row as it is now, in parts for [Store.Load]. They can be read once,
// until release, and a part is good until the next.
//
// It copies rows and not files, so it needs no room on the disk, and has none of what was
// destroyed and still lingers. A part is a Pebble batch.
func (s *Store) Snapshot() (parts iter.Seq2[[]byte, error], release func(), _ error) {
	rows, err := s.db.NewIter(nil)
	if err != nil {
		return nil, nil, fmt.Errorf("read: %w", err)
	}
	parts = func(yield func([]byte, error) bool) {
		var part pebble.Batch
		for more := rows.First(); more; {
			value, err := rows.ValueAndErr()
			if err = errors.Join(err, part.Set(rows.Key(), value, nil)); err != nil {
				yield(nil, err)
				return
			}
			if more = rows.Next(); part.Len() >= partBytes || !more {
				if !yield(part.Repr(), nil) {
					return
				}
				part.Reset()
			}
		}
		if err := rows.Error(); err != nil {
			yield(nil, err)
		}
	}
	return parts, func() { _ = rows.Close() }, nil // its error has been yielded
}

// Load adds a part of a snapshot to a store that nothing else is using, and refuses one of
// a newer layout. It is durable once a later Swap is.
func (s *Store) Load(part []byte) error {
	if err := s.disk.writable(); err != nil {
		return err
	}
	w := newWriter(s.db.NewBatch())
	for rows := batchrepr.Read(part); w.err == nil; {
		kind, k, value, more, err := rows.Next()
		if w.err = err; !more {
			break
		}
		if w.set(k, value); kind != pebble.InternalKeyKindSet {
			w.err = fmt.Errorf("a snapshot has a row of kind %s", kind)
		}
	}
	if err := w.commit(); err != nil {
		return fmt.Errorf("load: %w", err)
	}
	return s.checkLayout()
}
