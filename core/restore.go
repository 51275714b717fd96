package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// restoringName is of the record that keeps nodes from a keyspace that a snapshot is going into.
func restoringName() store.RecordName { return store.RecordName{Group: "restoring"} }

func checkRestored(ctx context.Context, registry store.Registry) error {
	stored, err := registry.Get(ctx, restoringName())
	if stored != nil {
		return errors.New(`a restore into the keyspace has not finished: load the snapshot, and run "dunlin cluster restore finish"`)
	}
	return err
}

// BeginRestore takes a region's store that no core has used. None starts on it until [FinishRestore].
func BeginRestore(ctx context.Context, registry store.Registry) error {
	if stored, err := registry.Get(ctx, store.DeploymentName()); stored != nil || err != nil {
		return cmp.Or(err, errors.New("the keyspace has data, and a restore replaces nothing: give --cassandra-keyspace a new name"))
	}
	return store.Set(ctx, registry, restoringName(), []byte{store.FormatVersion})
}

// CheckLoaded returns the deployment of a region's store that is between [BeginRestore] and
// [FinishRestore], and has been given a snapshot.
func CheckLoaded(ctx context.Context, registry store.Registry, name string) (*store.Deployment, error) {
	begun, begunErr := registry.Get(ctx, restoringName())
	stored, err := registry.Get(ctx, store.DeploymentName())
	switch err = cmp.Or(begunErr, err); {
	case err != nil:
		return nil, err
	case begun == nil:
		return nil, errors.New(`no restore into the keyspace is under way: it has finished, or "dunlin cluster restore begin" was not run`)
	case stored == nil:
		return nil, errors.New("the keyspace is empty: load the snapshot's tables first")
	}
	return decodeDeployment(stored, name, anyHome)
}

// FinishRestore is [Revive] for one region of a cluster, all of which is stopped. It does the
// region's own share of a whole ledger, so each region needs it. check sees the region before
// any of that is done. It can be repeated until it succeeds.
func FinishRestore(ctx context.Context, config Config, name string, acts *ledger.Acts, check, finish func(*region.Region) error) (cancelled []string, _ error) {
	deployment, err := CheckLoaded(ctx, config.Store, name)
	if err != nil {
		return nil, err
	}
	if err := store.Set(ctx, config.Store, epochCopyName(), nil); err != nil {
		return nil, err
	}
	if err := revive(ctx, config, name, deployment.HomeRegion, acts.End, func(f *front) (err error) {
		if err := check(f.region); err != nil {
			return err
		}
		for id, latest := range acts.Policies {
			if err := f.restorePolicyHere(ctx, id, latest); err != nil {
				return fmt.Errorf("apply the holds and retention of workspace %s: %w", id, err)
			}
		}
		for _, entry := range acts.Others {
			ids, err := f.redoHere(ctx, entry)
			if cancelled = append(cancelled, ids...); err != nil {
				return fmt.Errorf("apply the ledger's entry of %s: %w", entry.TS, err)
			}
		}
		return finish(f.region)
	}); err != nil {
		return nil, err
	}
	return cancelled, store.Set(ctx, config.Store, restoringName(), nil)
}

// restorable returns a workspace that the ledger names. One that is half moved is refused, since
// finishing that move again would undo its holds and erasures.
func (f *front) restorable(ctx context.Context, id string) (*workspace.Workspace, error) {
	w, err := f.workspaces.Latest(ctx, id)
	if err == nil && w.Record().Arriving() {
		err = fmt.Errorf("the snapshot was taken while workspace %s was being moved here: restore a later one, or add --without-ledger", id)
	}
	return w, err
}

// restorePolicyHere keeps the ledger's revision, so that all regions come to the same one.
func (f *front) restorePolicyHere(ctx context.Context, id string, latest *policy.Policy) error {
	w, err := f.restorable(ctx, id)
	if err == nil {
		err = w.Enlist(ctx)
	}
	if err != nil || !slices.Contains(w.Record().Placement.Regions, f.region.Name) {
		return err
	}
	if latest.Revision > w.Record().Policy.OrDefault().Revision {
		if err := w.Change(ctx, func(r *workspace.Record) error {
			r.Policy = latest
			return nil
		}); err != nil {
			return err
		}
	}
	return f.region.Receive(ctx, id, w.Record().Policy, nil)
}

// redoHere passes over an entry that is for other regions, and an erasure that the snapshot has.
func (f *front) redoHere(ctx context.Context, entry ledger.Entry) (cancelledImports []string, _ error) {
	w, err := f.restorable(ctx, entry.Workspace)
	if err != nil {
		return nil, err
	}
	placement, here := w.Record().Placement, f.region.Name
	if !slices.Contains(placement.Regions, here) || (entry.Released != nil && placement.Home != here) {
		return nil, nil
	}
	if entry.Erasure != nil {
		if _, err := f.region.Jobs.Get(ctx, w.ID(), erasure.Kind, []string{here}, entry.Erasure.ID); !protocol.HasCode(err, protocol.CodeNotFound) {
			return nil, err
		}
	}
	return f.redo(ctx, entry)
}

// elsewhere is another region's registry, to a region that is being restored. It has nothing
// and keeps nothing: that region's own restore writes there what this one would.
type elsewhere struct{}

func (elsewhere) Get(context.Context, store.RecordName) ([]byte, error) { return nil, nil }
func (elsewhere) Put(context.Context, store.RecordName, []byte) error   { return nil }

func (elsewhere) Swap(_ context.Context, _ store.RecordName, _, value []byte) ([]byte, error) {
	return value, nil
}

func (elsewhere) List(context.Context, store.RecordName, int) ([]*store.Entry, error) {
	return nil, nil
}
