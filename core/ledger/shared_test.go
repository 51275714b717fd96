package ledger

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// silent is a region that never answers.
type silent struct{ store.Registry }

func (silent) Get(ctx context.Context, _ store.RecordName) ([]byte, error) {
	<-ctx.Done()
	return nil, errors.New("the region did not answer")
}

// coreIn returns the ledger of a core in a region of its own.
func coreIn(t *testing.T, home store.Registry, place string) *Shared {
	return &Shared{Config: Config{Place: place, Open: openFolder}, Local: newLedger(t, "").registry, Home: home, Now: time.Now, Logger: slog.New(slog.DiscardHandler)}
}

func TestAnErasureWhileTheHomeRegionIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		erase := func(s *Shared) error { return s.RecordErasure(t.Context(), "w", Erasure{UserID: "eve"}, nothing) }
		if err := erase(coreIn(t, silent{}, "")); err != nil {
			t.Errorf("with no ledger, it gave %v", err)
		}
		place := t.TempDir()
		if erase(coreIn(t, silent{}, place)) == nil {
			t.Error("it went unrecorded on a core that was told of a ledger")
		}

		// A core that was not told learns of a ledger that begins after it has started.
		home := newLedger(t, "").registry
		untold, settled := coreIn(t, home, ""), make(chan struct{})
		go func() {
			defer close(settled)
			untold.Settle(t.Context())
		}()
		synctest.Wait()
		coreIn(t, home, place).Settle(t.Context())
		<-settled
		untold.Home = silent{}
		check(t, erase(untold))
		at, err := ReadPosition(t.Context(), home)
		check(t, err)
		if _, entries, err := All(t.Context(), objectstore.ViewFolder(place), at); entries != 1 {
			t.Errorf("the ledger has %d entries, %v", entries, err)
		}
	})
}

func TestNothingGoesUnrecordedWhileALedgerCannotBegin(t *testing.T) {
	s := coreIn(t, newLedger(t, "").registry, t.TempDir())
	s.Open = func(context.Context, string) (objectstore.Store, func(), error) {
		return nil, nil, errors.New("there is no such bucket")
	}
	if err := s.RecordErasure(t.Context(), "w", Erasure{UserID: "eve"}, nothing); !protocol.HasCode(err, protocol.CodeConflict) {
		t.Errorf("the erasure gave %v", err)
	}
	s.Open = openFolder
	check(t, s.RecordErasure(t.Context(), "w", Erasure{UserID: "eve"}, nothing))
}
