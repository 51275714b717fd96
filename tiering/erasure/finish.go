package erasure

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const finishPoll = 20 * time.Millisecond

// Outcome is how an erasure stands after [Eraser.Finish].
type Outcome struct {
	Workspace string `json:"workspace"`
	protocol.Erasure
}

// Finish takes every erasure that is not done through a round, in place of [Eraser.Run]. It is
// for a region that serves nobody yet. Dry runs are not among its outcomes.
func (e Eraser) Finish(ctx context.Context) (outcomes []Outcome, _ error) {
	if err := e.wakeAll(ctx); err != nil {
		return nil, err
	}
	parts, err := e.Region.Jobs.Active(ctx, erasure.Kind)
	if err != nil {
		return nil, err
	}
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	working.Go(func() { e.work(ctx) })
	for _, part := range parts {
		w, err := e.Region.Workspaces.Latest(ctx, part.Workspace)
		if err != nil {
			return nil, err
		}
		if w.Record().Arriving() { // nobody is given it, and its erasures go on once its move is finished
			continue
		}
		ended, err := e.awaitEnd(ctx, w, part.ID)
		if err != nil {
			return nil, err
		}
		if !ended.DryRun {
			outcomes = append(outcomes, Outcome{part.Workspace, *ended})
		}
	}
	return outcomes, nil
}

func (e Eraser) wakeAll(ctx context.Context) error {
	for after := ""; ; {
		entries, err := e.Region.Store.List(ctx, erasure.WaitingName(after), waitingPage)
		for i := 0; i < len(entries) && err == nil; i++ {
			after = string(entries[i].Name)
			workspaceID, id, _ := strings.Cut(after, "\n")
			err = e.wake(ctx, workspaceID, id, entries[i])
		}
		if len(entries) < waitingPage || err != nil {
			return err
		}
	}
}

func (e Eraser) awaitEnd(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Erasure, error) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, finishPoll, nil) {
		if now, err := (erasure.Erasures{Jobs: e.Region.Jobs, Workspace: w}).PartIn(ctx, e.Region.Name, id); err != nil || !now.State.Active() {
			return now, err
		}
	}
	return nil, ctx.Err()
}
