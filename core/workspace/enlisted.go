package workspace

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	// relistInterval is the longest that a core goes on without a workspace whose
	// announcement it missed.
	relistInterval = time.Minute
	relistRetry    = 200 * time.Millisecond
	relistStep     = 1000
)

func enlistedName(id string) store.RecordName { return store.RecordName{Group: "enlisted", Name: id} }

// Enlist has every core cache the workspace from its start, for good, and not only from
// the first request. It is for a workspace with work that no request sets off.
func (w *Workspace) Enlist(ctx context.Context) error {
	err := store.Set(ctx, w.all.Regions.RegistryIn(w.all.Home), enlistedName(w.ID()), []byte{store.FormatVersion})
	if err != nil {
		return fmt.Errorf("enlist the workspace: %w", err)
	}
	return nil
}

// CacheEnlisted keeps the enlisted workspaces cached until ctx ends.
func (ws *Workspaces) CacheEnlisted(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		wait := relistInterval
		if err := ws.cacheEnlisted(ctx); err != nil {
			ws.Logger.Debug("cannot read the enlisted workspaces", "error", err)
			failures++
			wait = retry.Backoff(relistRetry, relistInterval, failures)
		} else {
			failures = 0
		}
		retry.Sleep(ctx, wait, nil)
	}
}

// cacheEnlisted carries on past a workspace whose home does not answer.
func (ws *Workspaces) cacheEnlisted(ctx context.Context) (failure error) {
	for after := ""; ; {
		entries, err := ws.Regions.RegistryIn(ws.Home).List(ctx, enlistedName(after), relistStep)
		for _, entry := range entries {
			after = string(entry.Name)
			_, err := ws.Get(ctx, after)
			failure = cmp.Or(failure, err)
		}
		if len(entries) < relistStep {
			return cmp.Or(err, failure)
		}
	}
}
