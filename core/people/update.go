package people

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// Update swaps a record that [Read] reads for what edit makes of it, and returns that.
func Update[T any](ctx context.Context, registry store.Registry, name store.RecordName, edit func(*T) error) (T, error) {
	return update(ctx, registry, name, edit)
}
