package erasure

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	wakeInterval = time.Second
	// retryAfter is when a job that failed is run again, and roundInterval how often one is
	// while keep_at_least lets its messages go.
	retryAfter, roundInterval = 10 * time.Minute, 24 * time.Hour
	waitingPage               = 500
)

// waiting says when a job that has not ended is to run again: at Until, unless that is
// zero, or once the policy has been loosened after Revision.
type waiting struct {
	Until    protocol.TS `json:"until,omitzero"`
	Revision uint64      `json:"revision"`
}

func (j *job) await(ctx context.Context, until waiting) error {
	_, err := people.Update(ctx, j.Region.Store, erasure.WaitingName(j.Workspace+"\n"+j.run.ID), func(w *waiting) error {
		*w = until
		return nil
	})
	return err
}

func (e Eraser) keepWaking(ctx context.Context) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, wakeInterval, nil) {
		if err := e.wakeDue(ctx); err != nil && ctx.Err() == nil {
			e.Region.Logger.Debug("cannot look at the erasures that are waiting", "error", err)
		}
	}
}

// wakeDue carries on past a workspace whose home does not answer.
func (e Eraser) wakeDue(ctx context.Context) (failure error) {
	policies := make(map[string]*policy.Policy)
	for after := ""; ; {
		entries, err := e.Region.Store.List(ctx, erasure.WaitingName(after), waitingPage)
		for _, entry := range entries {
			after = string(entry.Name)
			workspace, id, _ := strings.Cut(after, "\n")
			if policies[workspace] == nil {
				p, err := e.Region.Chat.PolicyOf(ctx, workspace)
				policies[workspace], failure = p.OrDefault(), cmp.Or(failure, err)
			}
			w, err := people.Decode[waiting](entry.Value)
			if err == nil && (policies[workspace].Loosened > w.Revision || (w.Until != 0 && w.Until <= protocol.TSOf(e.Region.Now()))) {
				err = e.wake(ctx, workspace, id, entry)
			}
			failure = cmp.Or(failure, err)
		}
		if len(entries) < waitingPage {
			return cmp.Or(err, failure)
		}
	}
}

func (e Eraser) wake(ctx context.Context, workspace, id string, entry *store.Entry) error {
	parts, err := e.Region.Jobs.Get(ctx, workspace, erasure.Kind, []string{e.Region.Name}, id)
	switch {
	case err != nil || parts[0].State.Active():
	case parts[0].State == protocol.JobDeferred || parts[0].State == protocol.JobFailed:
		err = e.Region.Jobs.Resume(ctx, parts)
	default:
		_, err = e.Region.Store.Swap(ctx, erasure.WaitingName(string(entry.Name)), entry.Value, nil)
	}
	return err
}
