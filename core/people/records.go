package people

import (
	"context"
	"fmt"
	"iter"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// listStep is how many records of a group are read at once.
const listStep = 256

// Record names one of the few records that each user has.
func (id ID) Record(name string) store.RecordName {
	return store.RecordName{Workspace: id.Workspace, Group: "user/" + id.User, Name: name}
}

// envelope is how every record of this package is stored, as JSON.
type envelope[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Encode returns a record as it is stored.
func Encode[T any](value T) ([]byte, error) {
	return protocol.Marshal(envelope[T]{store.FormatVersion, value})
}

// Decode returns the zero T for no record.
func Decode[T any](stored []byte) (T, error) {
	var record envelope[T]
	if stored == nil {
		return record.Value, nil
	}
	err := protocol.Unmarshal(stored, &record)
	if record.Version > store.FormatVersion {
		return record.Value, store.ErrNewerFormat
	}
	if err != nil {
		err = fmt.Errorf("decode a %T: %w", record.Value, err)
	}
	return record.Value, err
}

// Read returns a record, or the zero T if there is none.
func Read[T any](ctx context.Context, registry store.Registry, name store.RecordName) (value T, err error) {
	stored, err := registry.Get(ctx, name)
	if err != nil {
		return value, err
	}
	return Decode[T](stored)
}

// Update is [store.Update] for a T.
func Update[T any](ctx context.Context, registry store.Registry, name store.RecordName, edit func(*T) error) (value T, err error) {
	_, err = store.Update(ctx, registry, name, func(old []byte) (_ []byte, err error) {
		if value, err = Decode[T](old); err != nil {
			return nil, err
		}
		if err := edit(&value); err != nil {
			return nil, err
		}
		return Encode(value)
	})
	return value, err
}

// change updates a record that must not be lost. It first fixes the workspace's
// home, since a move would leave the record behind.
func change[T any](ctx context.Context, s *Service, name store.RecordName, edit func(*T) error) (value T, err error) {
	tenant, err := s.Workspaces.Get(ctx, name.Workspace)
	if err != nil {
		return value, err
	}
	home, err := tenant.Use(ctx, "")
	if err != nil {
		return value, err
	}
	return Update(ctx, s.Peers.RegistryIn(home), name, edit)
}

// named is a record with its name in its group.
type named[T any] struct {
	name  string
	value T
}

// list yields the records of a group that follow after, and ends after an error.
func list[T any](ctx context.Context, registry store.Registry, after store.RecordName) iter.Seq2[named[T], error] {
	return func(yield func(named[T], error) bool) {
		for {
			entries, err := registry.List(ctx, after, listStep)
			if err != nil {
				yield(named[T]{}, err)
				return
			}
			for _, entry := range entries {
				after.Name = string(entry.Name)
				value, err := Decode[T](entry.Value)
				if !yield(named[T]{after.Name, value}, err) || err != nil {
					return
				}
			}
			if len(entries) < listStep {
				return
			}
		}
	}
}
