package shard

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ErrNotOwner refuses a request to a shard that this core does not serve, or no
// longer does. The request may have taken effect, and can be tried on the owner.
var ErrNotOwner error = protocol.Errorf(protocol.CodeUnavailable, "the channel's shard is not being served")

// Refusal returns what a client is told of a store's error.
func Refusal(err error) *protocol.Error {
	if errors.Is(err, store.ErrFull) {
		return protocol.Errorf(protocol.CodeStorageFull, "the server's disk is full")
	}
	return protocol.Errorf(protocol.CodeUnavailable, "the server's storage is failing")
}

// Explain returns what a client is told of any error. One that was not meant for
// clients, and that the store has not reported itself, is logged.
func Explain(logger *slog.Logger, err error) *protocol.Error {
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, store.ErrFull) || errors.Is(err, store.ErrFailing):
		return Refusal(err)
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return protocol.Errorf(protocol.CodeUnavailable, "the request did not finish in time")
	}
	logger.Error("a request failed", "error", err)
	return protocol.AsError(err)
}

type noArchive struct{}

func noObjectStorage(file *store.ColdFile) error {
	return protocol.Errorf(protocol.CodeColdUnavailable, "the object %s cannot be read: this core was given no object storage", file.GetKey())
}

func (noArchive) ColdEvents(_ context.Context, _ store.ChannelID, file *store.ColdFile, _ store.Range) ([]*store.Event, error) {
	return nil, noObjectStorage(file)
}

func (noArchive) ColdEventsAt(_ context.Context, _ store.ChannelID, file *store.ColdFile, _ []uint64) ([]*store.Event, error) {
	return nil, noObjectStorage(file)
}

func (noArchive) ColdEventBy(_ context.Context, _ store.ChannelID, file *store.ColdFile, _ int64) (*store.Event, error) {
	return nil, noObjectStorage(file)
}
