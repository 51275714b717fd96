package chat

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// Witness is told of each channel that a caller with a role looks into without being a
// member, whether or not they may. If it returns an error, the read goes no further.
type Witness func(ctx context.Context, channelID string) error

type witnessKey struct{}

// WithWitness has w told of the reads that are made with the context.
func WithWitness(ctx context.Context, w Witness) context.Context {
	return context.WithValue(ctx, witnessKey{}, w)
}

// witness takes the caller's own views.
func witness(ctx context.Context, c channel.Caller, views ...*channel.View) error {
	if c.Role == protocol.RoleMember {
		return nil
	}
	tell, _ := ctx.Value(witnessKey{}).(Witness)
	for _, view := range views {
		if tell != nil && view.Member == nil && view.Unreachable == nil {
			if err := tell(ctx, view.ID.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
