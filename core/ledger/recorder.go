package ledger

import (
	"context"
	"log/slog"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/protocol"
)

// Recorder writes a ledger: an embedded server's [Ledger], or a cluster's [Shared].
type Recorder interface {
	// RecordPolicy follows each change of a workspace's policy, before that is acknowledged.
	RecordPolicy(ctx context.Context, workspace string, latest func() *policy.Policy) error
	// RecordRelease keeps the record of a hold that has left the policy.
	RecordRelease(ctx context.Context, workspace string, hold *protocol.Hold) error
	// RecordErasure calls begin once the ledger has the erasure, so that none runs unrecorded.
	RecordErasure(ctx context.Context, workspace string, erasure Erasure, begin func() error) error
}

// None records nothing.
func None() Recorder { return (*Ledger)(nil) }

// What follows when the ledger cannot be written.
const (
	inForceUnrecorded = "the change is in force, but a restore would undo it: repeat the request once that is mended"
	erasureNotBegun   = "the erasure was not begun: repeat the request once that is mended"
)

// refusal leaves the cause to the log, since a tenant is not to learn of the server's paths.
func refusal(logger *slog.Logger, err error, remedy, consequence string) error {
	logger.Error("cannot write the ledger", "error", err, "remedy", remedy)
	return protocol.Errorf(protocol.CodeConflict, "the server cannot write its ledger, and its log says why; %s", consequence)
}
