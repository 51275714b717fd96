package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/holds"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
)

// BackupConfig configures an embedded server's backups.
type BackupConfig struct {
	backup.Config
	Ledger ledger.Config
}

// wireBackup follows wireRegion.
func (f *front) wireBackup(ctx context.Context, config Config) error {
	if config.Ledger != nil {
		shared := &ledger.Shared{Config: *config.Ledger, Local: config.Store, Home: f.peers.RegistryIn(f.workspaces.Home), Now: f.shards.Now, Logger: config.Logger}
		f.region.Ledger = shared
		f.run(shared.Settle)
	}
	if config.Backup == nil {
		return nil
	}
	epoch, err := f.epoch(ctx)
	if err != nil {
		return err
	}
	own := ledger.New(config.Backup.Ledger, config.Store, epoch, f.shards.Now, config.Logger)
	f.api.Backups = &backup.Source{Config: config.Backup.Config, Ledger: own, Now: f.shards.Now}
	f.region.Ledger = own
	f.run(own.Keep)
	return nil
}

// Revive readies a store that has been loaded from a backup, and that nothing has served. It
// gives it a new epoch, and does again what the ledger has recorded since. Then it lends the
// region to finish, which is to carry out the erasures.
//
// Meanwhile the core does nothing unasked: no message expires by the backup's policy, and no
// webhook or push is sent one that is yet to be erased. It returns the ids of the imports
// that it cancelled.
func Revive(ctx context.Context, config Config, acts *ledger.Acts, finish func(*region.Region) error) (cancelled []string, err error) {
	err = revive(ctx, config, embeddedRegion, embeddedRegion, acts.End, func(f *front) error {
		// Policies come first, so that a hold keeps all that the backup has.
		for id, latest := range acts.Policies {
			if err := f.restorePolicy(ctx, id, latest); err != nil {
				return fmt.Errorf("apply the holds and retention of workspace %s: %w", id, err)
			}
		}
		for _, entry := range acts.Others {
			ids, err := f.redo(ctx, entry)
			if cancelled = append(cancelled, ids...); err != nil {
				return fmt.Errorf("apply entry %d of the ledger: %w", entry.Number, err)
			}
		}
		return finish(f.region)
	})
	return cancelled, err
}

// revive renews a region's epoch, lends apply a dormant core that has all of its shards, and
// then says where its ledger goes on.
func revive(ctx context.Context, config Config, region, home string, end ledger.Position, apply func(*front) error) error {
	if err := renewEpoch(ctx, config.Store, region); err != nil {
		return fmt.Errorf("change the epoch: %w", err)
	}
	config.dormant = true
	c, err := openAlone(ctx, config, region, home)
	if err != nil {
		return err
	}
	if err := errors.Join(apply(c.front), c.Close(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	return ledger.SetPosition(ctx, config.Store, end)
}

// restorePolicy counts as a loosening, so that whatever an earlier policy deferred is judged again.
func (f *front) restorePolicy(ctx context.Context, workspaceID string, latest *policy.Policy) error {
	w, err := f.workspaces.Get(ctx, workspaceID)
	if err != nil {
		return err
	}
	_, err = f.region.ChangePolicy(ctx, w, func(p *policy.Policy) (bool, error) {
		revision := max(p.Revision, latest.Revision)
		*p = *latest
		p.Revision = revision
		return true, nil
	})
	return err
}

func (f *front) redo(ctx context.Context, entry ledger.Entry) (cancelledImports []string, _ error) {
	w, err := f.workspaces.Get(ctx, entry.Workspace)
	switch {
	case err != nil:
		return nil, err
	case entry.Released != nil:
		return nil, holds.Holds{Region: f.region, Workspace: w}.KeepReleased(ctx, *entry.Released)
	case entry.Erasure != nil:
		// An import that was under way would go on after the erasure, and bring back what that covers.
		if cancelledImports, err = f.api.Imports.CancelAll(ctx, w); err == nil {
			err = erasure.Erasures{Jobs: f.region.Jobs, Workspace: w}.Redo(ctx, *entry.Erasure)
		}
		return cancelledImports, err
	}
	return nil, errors.New("it records no act")
}
