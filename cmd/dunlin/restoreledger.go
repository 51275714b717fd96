package main

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering"
)

// ledgerFlags say what a restore, of either kind, does about the ledger.
type ledgerFlags struct {
	Ledger        string `placeholder:"PLACE" help:"Where the ledger is now, if not where the backup says. What is restored goes on writing there."`
	WithoutLedger bool   `env:"-" help:"Restore without the ledger. Users who were erased since the backup come back, and holds placed since are lost."`
	Rehearsal     bool   `env:"-" help:"Apply the ledger, and leave it to the live deployment: what is restored never writes to it."`
}

func unreadLedger(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot learn of the holds and erasures since the backup: %w. Give --ledger the place where the ledger is now. "+
		"If it is lost, add --without-ledger, and then repeat those yourself", err)
}

// continuing returns acts whose end is where the restored deployment goes on, which for a rehearsal is nowhere.
func (f ledgerFlags) continuing(acts *ledger.Acts) *ledger.Acts {
	if f.Rehearsal {
		acts.End = ledger.Position{}
	}
	return acts
}

func (f ledgerFlags) finishErasures(ctx context.Context, report *restoreReport) func(*region.Region) error {
	return func(revived *region.Region) (err error) {
		report.Erasures, err = tiering.FinishErasures(ctx, revived, tiering.Config{Name: revived.Name})
		for _, erasure := range report.Erasures {
			if err == nil && erasure.State == protocol.JobFailed && !f.WithoutLedger {
				err = fmt.Errorf("cannot erase %q in workspace %s: %w", erasure.UserID, erasure.Workspace, erasure.Error)
			}
		}
		return err
	}
}
