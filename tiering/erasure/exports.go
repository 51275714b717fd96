package erasure

import (
	"context"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// A stored export is signed, so it cannot be rewritten, only deleted. One that was under way
// gets downloadTime after it ends, or frequent erasures would let no large export finish.
const downloadTime, exportsInterval = 24 * time.Hour, time.Hour

// copies are the stored exports, as they bear on one channel.
type copies map[string]storedCopy

type storedCopy struct {
	policy.Coverage
	asOf protocol.TS
}

func (j *job) stored() exports.Service { return exports.Service{Region: j.Region} }

func (j *job) copiesOf(ctx context.Context, view *channel.View) (copies, error) {
	orders, err := j.stored().Copies(ctx, j.Workspace)
	found, custodians := make(copies), make(map[string]bool)
	for _, order := range orders {
		for _, user := range order.Users {
			custodians[user] = true
		}
	}
	var stays map[string][]*store.Stay
	if len(custodians) > 0 && err == nil {
		stays, err = j.Region.Chat.Stays(ctx, view, custodians)
	}
	for id, order := range orders {
		coverage := policy.CoverageOf(&order.Scope, view.ID.ID, func(user string) []*store.Stay { return stays[user] })
		if order.AccessRequest {
			coverage.Spans = nil
		}
		found[id] = storedCopy{coverage, order.AsOf}
	}
	return found, err
}

func (j *job) awaitExport(ctx context.Context, id string) error {
	if slices.Contains(j.AwaitedExports, id) {
		return nil
	}
	j.AwaitedExports = append(j.AwaitedExports, id)
	return j.save(ctx) // once the event has gone, nothing would lead to the export
}

// noteCopies finds the exports that have an event which is about to be destroyed.
func (j *job) noteCopies(ctx context.Context, f *finds, view *channel.View, event *store.Event) (err error) {
	if f.copies == nil {
		f.copies, err = j.copiesOf(ctx, view)
	}
	for id, c := range f.copies {
		if err == nil && event.Ts <= int64(c.asOf) && c.Covers(event) {
			err = j.awaitExport(ctx, id)
		}
	}
	return err
}

// noteNewCopies finds the exports that began while a channel was being erased, and may have
// read it first.
func (j *job) noteNewCopies(ctx context.Context, f *finds, id store.ChannelID) error {
	if f.copies == nil || j.DryRun {
		return nil
	}
	view, err := j.Region.Chat.SystemView(ctx, id)
	if err != nil {
		return err
	}
	now, err := j.copiesOf(ctx, view)
	for export, c := range now {
		if _, known := f.copies[export]; err == nil && !known && (len(c.Spans) > 0 || c.Users[j.User]) {
			err = j.awaitExport(ctx, export)
		}
	}
	return err
}

// deleteExports deletes those of the awaited exports that need not be waited for.
func (j *job) deleteExports(ctx context.Context) error {
	var awaited []string
	for _, id := range j.AwaitedExports {
		parts, err := j.Region.Jobs.Get(ctx, j.Workspace, exports.Kind, []string{j.Region.Name}, id)
		switch {
		case protocol.HasCode(err, protocol.CodeNotFound):
			continue
		case err != nil:
			return err
		case parts[0].State.Active() || (parts[0].FinishedTS > j.Through && j.Region.Now().Sub(parts[0].FinishedTS.Time()) < downloadTime):
			awaited = append(awaited, id)
			continue
		case !j.DryRun:
			if err := j.stored().Revoke(ctx, parts[0], j.run.ID); err != nil {
				return err
			}
		}
		j.Merge(protocol.ErasureReport{DeletedExports: []string{id}})
	}
	j.AwaitedExports = awaited
	return nil
}
