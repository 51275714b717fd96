package store

import (
	"bytes"
	"context"
)

// Registry holds small records that belong to no channel. No value is empty.
type Registry interface {
	// Get returns nil if there is no such record.
	Get(ctx context.Context, name RecordName) ([]byte, error)
	// Swap durably stores value (nil deletes), if the record equals old (nil for none).
	// Either way it returns what the record now holds.
	Swap(ctx context.Context, name RecordName, old, value []byte) ([]byte, error)
	// Put stores value (nil deletes) in a record that is never swapped. It costs far
	// less, and a crash may undo it.
	Put(ctx context.Context, name RecordName, value []byte) error
	// List returns up to limit records of after's group whose names sort after its, in
	// byte order. It never returns the record with the empty name.
	List(ctx context.Context, after RecordName, limit int) ([]*Entry, error)
}

// RecordName names a record in the registry. No part holds a NUL. Workspace is empty
// for one that belongs to the whole deployment. A group's records are stored together
// and its swaps take turns, so it should be neither huge nor busy.
type RecordName struct {
	Workspace string
	Group     string
	Name      string
}

// Set swaps a record for a value, which is nil for none, whatever it was.
func Set(ctx context.Context, registry Registry, name RecordName, value []byte) error {
	_, err := Update(ctx, registry, name, func([]byte) ([]byte, error) { return value, nil })
	return err
}

// Update swaps a record for what edit makes of it, until nobody has changed it
// meanwhile, and returns that. Both are nil for no record. edit may be given its own
// result, if a swap that seemed to fail did not.
func Update(ctx context.Context, registry Registry, name RecordName, edit func(old []byte) ([]byte, error)) ([]byte, error) {
	stored, err := registry.Get(ctx, name)
	for err == nil {
		var wanted []byte
		if wanted, err = edit(stored); err != nil {
			break
		}
		if !bytes.Equal(wanted, stored) {
			stored, err = registry.Swap(ctx, name, stored, wanted)
		}
		if err == nil && bytes.Equal(wanted, stored) {
			return stored, nil
		}
	}
	return nil, err
}
