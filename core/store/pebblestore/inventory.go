package pebblestore

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// EachPartition visits every partition that has a row.
func (s *Store) EachPartition(visit func(store.Partition) error) error {
	const lengthEnd = 1 + 2
	return iterate(s.db, key{tableRow}, key{tableRow + 1}, func(rows *pebble.Iterator) error {
		for more := rows.First(); more; {
			k := rows.Key()
			partition := store.Partition(k[lengthEnd:][:binary.BigEndian.Uint16(k[1:])])
			if err := visit(partition); err != nil {
				return err
			}
			more = rows.SeekGE(newKey().partition(partition).end())
		}
		return nil
	})
}

// EachRecord visits a workspace's records in the registry, or for none the deployment's, in
// order of group and name.
func (s *Store) EachRecord(workspace string, visit func(store.RecordName, []byte) error) error {
	prefix := newKey().table(tableRegistry).text(workspace)
	return s.scan(prefix, prefix.end(), func(k, value []byte) (bool, error) {
		group, name, _ := bytes.Cut(k[len(prefix):len(k)-1], []byte{0})
		return true, visit(store.RecordName{Workspace: workspace, Group: string(group), Name: string(name)}, bytes.Clone(value))
	})
}
