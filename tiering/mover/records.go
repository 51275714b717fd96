package mover

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const listPage = 1000

// versioned is any of the mover's records, as the region's registry has it in JSON.
type versioned[T any] struct {
	Version int `json:"version"`
	Record  *T  `json:"record"`
}

// decode returns nil for no record.
func decode[T any](stored []byte) (*T, error) {
	if stored == nil {
		return nil, nil
	}
	var v versioned[T]
	err := protocol.Unmarshal(stored, &v)
	if v.Version > store.FormatVersion {
		return nil, store.ErrNewerFormat
	}
	if err != nil {
		return nil, fmt.Errorf("decode %T: %w", v.Record, err)
	}
	return v.Record, nil
}

func encode[T any](record *T) ([]byte, error) {
	if record == nil {
		return nil, nil
	}
	return protocol.Marshal(versioned[T]{store.FormatVersion, record})
}

func get[T any](ctx context.Context, registry store.Registry, name store.RecordName) (*T, error) {
	stored, err := registry.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return decode[T](stored)
}

// put is [store.Registry.Put], for a record that may be lost.
func put[T any](ctx context.Context, registry store.Registry, name store.RecordName, record *T) error {
	encoded, err := encode(record)
	if err != nil {
		return err
	}
	return registry.Put(ctx, name, encoded)
}

// update is [store.Update].
func update[T any](ctx context.Context, registry store.Registry, name store.RecordName, edit func(*T) (*T, error)) (record *T, err error) {
	_, err = store.Update(ctx, registry, name, func(stored []byte) (_ []byte, err error) {
		if record, err = decode[T](stored); err == nil {
			record, err = edit(record)
		}
		if err != nil {
			return nil, err
		}
		return encode(record)
	})
	return record, err
}

// mark stores a record whose name says it all.
func mark(ctx context.Context, registry store.Registry, name store.RecordName) error {
	return store.Set(ctx, registry, name, []byte{store.FormatVersion})
}

// list returns all the records of a group whose names follow after's.
func list(ctx context.Context, registry store.Registry, after store.RecordName) (entries []*store.Entry, _ error) {
	for {
		page, err := registry.List(ctx, after, listPage)
		if entries = append(entries, page...); err != nil || len(page) < listPage {
			return entries, err
		}
		after.Name = string(page[listPage-1].Name)
	}
}
