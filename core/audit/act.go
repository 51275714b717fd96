package audit

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// CoversChanges reports whether all that a role changes is recorded.
func CoversChanges(role protocol.Role) bool {
	return role == protocol.RoleAdmin || role == protocol.RoleCompliance
}

// Act is one request on its way into the log. It is safe for concurrent use.
type Act struct {
	log       *Log
	workspace string

	mu    sync.Mutex
	entry protocol.AuditEntry // has StartedSeq once that is written
}

// Describe returns an act of which nothing is written yet. The entry says what it is, and
// from where.
func (l *Log) Describe(who protocol.Identity, entry protocol.AuditEntry) *Act {
	entry.UserID, entry.Role = who.User, who.Role
	return &Act{log: l, workspace: who.Workspace, entry: entry}
}

// Concerns adds channels to the act's entries that are yet to be written.
func (a *Act) Concerns(channelIDs ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range channelIDs {
		if protocol.CheckChannelID("id", id) == nil && !slices.Contains(a.entry.ChannelIDs, id) {
			a.entry.ChannelIDs = append(a.entry.ChannelIDs, id)
		}
	}
}

// Started reports whether Start has succeeded.
func (a *Act) Started() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.entry.StartedSeq != 0
}

// Start records, once, that the act is about to be done. Unless it returns nil, it must not be.
func (a *Act) Start(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.entry.StartedSeq != 0 {
		return nil
	}
	a.entry.Outcome = protocol.AuditStarted
	seq, err := a.log.append(ctx, a.workspace, a.entry)
	if err != nil {
		return a.log.unwritten(err)
	}
	a.entry.StartedSeq, a.entry.Parameters = seq, nil
	return nil
}

// End records the outcome, even if the caller has gone. It returns an error only for an act
// that succeeded and has no record at all: a read, whose answer must then be withheld.
func (a *Act) End(ctx context.Context, result string, failure error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.entry.Outcome, a.entry.Result = protocol.AuditOK, result
	if failure != nil {
		a.entry.Outcome, a.entry.Result = string(shard.Explain(slog.New(slog.DiscardHandler), failure).Code), ""
	}
	_, err := a.log.append(context.WithoutCancel(ctx), a.workspace, a.entry)
	if err == nil {
		return nil
	}
	if failure == nil && a.entry.StartedSeq == 0 {
		return a.log.unwritten(err)
	}
	a.log.Logger.Warn("cannot record an outcome in the audit log", "workspace", a.workspace, "user", a.entry.UserID,
		"action", a.entry.Action, "started_seq", a.entry.StartedSeq, "outcome", a.entry.Outcome, "error", err)
	return nil
}

// EndSoon is End for a started act, without blocking. It does nothing for a nil one.
func (a *Act) EndSoon(result protocol.TS, failure error) {
	if a == nil {
		return
	}
	a.log.Go(func(ctx context.Context) {
		if result == 0 {
			_ = a.End(ctx, "", failure)
		} else {
			_ = a.End(ctx, result.String(), failure)
		}
	})
}

// Refuse records that the act was not let in. Such records are rationed for a member, and
// for a token that is no longer good, since anyone could ask for them without end.
func (a *Act) Refuse(ctx context.Context, refusal error) {
	if a.entry.Role == protocol.RoleMember || !protocol.HasCode(refusal, protocol.CodeForbidden) {
		var allowed bool
		if a.entry.Unrecorded, allowed = a.log.refusals.spend(a.workspace, a.entry.UserID, a.log.Now()); !allowed {
			return
		}
	}
	_ = a.End(ctx, "", refusal) // the refusal stands either way
}

func (l *Log) unwritten(cause error) error {
	refusal := new(*shard.Explain(l.Logger, cause))
	refusal.Detail = "this request must be in the audit log, which cannot be written: " + refusal.Detail
	return refusal
}
