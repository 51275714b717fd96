// Package workspace keeps each tenant's settings and regions. A workspace needs no
// creating: it exists, with the defaults, from its first token.
//
// Invariant: a record changes only by a swap in the registry of its home region.
// Other regions keep a copy, so they carry on while home is down.
package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// copyTimeout keeps one region's failing store from holding up a change made in another.
const copyTimeout = 2 * time.Second

// Regions is how workspaces reach beyond this process.
type Regions interface {
	// RegistryIn returns a region's registry.
	RegistryIn(region string) store.Registry
	// Serving reports whether some core is serving a region.
	Serving(region string) bool
	// Announce has every other core that can be reached call [Workspaces.Adopt].
	Announce(id string, record []byte)
}

// Workspaces hands out one [Workspace] for each id.
type Workspaces struct {
	Regions Regions
	// Local is this core's region, and Home the one where every workspace starts.
	Local, Home string
	Logger      *slog.Logger
	// Unannounced is set on a node that no announcement reaches. Get then reads the record
	// each time.
	Unannounced bool
	// Watchers are told each time that a record is cached, and must not block. They are
	// set before first use.
	Watchers []func(*Workspace)

	byID sync.Map
}

// Workspace is one tenant.
type Workspace struct {
	all    *Workspaces
	name   store.RecordName
	record atomic.Pointer[Record]
}

// RecordName names a workspace's [Record].
func RecordName(id string) store.RecordName {
	return store.RecordName{Workspace: id, Group: "workspace"}
}

func (ws *Workspaces) newWorkspace(id string) *Workspace {
	return &Workspace{all: ws, name: RecordName(id)}
}

// Cached returns a workspace if that needs no I/O, and otherwise nil.
func (ws *Workspaces) Cached(id string) *Workspace {
	if known, ok := ws.byID.Load(id); ok {
		if record := known.(*Workspace).Record(); record != nil && !record.Arriving() {
			return known.(*Workspace)
		}
	}
	return nil
}

// entry lists a workspace before it is read, so that no Adopt meanwhile is lost.
func (ws *Workspaces) entry(id string) *Workspace {
	known, _ := ws.byID.LoadOrStore(id, ws.newWorkspace(id))
	return known.(*Workspace)
}

// Get returns a workspace, reading its record the first time. It refuses one that is being moved here.
func (ws *Workspaces) Get(ctx context.Context, id string) (*Workspace, error) {
	if w := ws.Cached(id); w != nil && !ws.Unannounced {
		return w, nil
	} else if w != nil {
		if _, record, err := w.latest(ctx, w.Record()); err == nil {
			w.keep(record)
			return w.served()
		}
	}
	w := ws.entry(id)
	_, copied, err := w.readIn(ctx, ws.Local)
	if err == nil {
		// A copy is enough while home does not answer.
		if err = w.refresh(ctx, copied); err != nil && copied.Revision > 0 {
			w.keep(copied)
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read workspace %s: %w", id, err)
	}
	return w.served()
}

// Policy returns a workspace's, which may be nil.
func (ws *Workspaces) Policy(ctx context.Context, id string) (*policy.Policy, error) {
	w, err := ws.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return w.Record().Policy, nil
}

// Adopt takes a record that another core has stored.
func (ws *Workspaces) Adopt(ctx context.Context, id string, stored []byte) error {
	record, err := decode(stored, ws.Home)
	if err == nil {
		ws.entry(id).adopt(ctx, record)
	}
	return err
}

// Refresh reads every cached record again, for when an announcement may have been missed.
func (ws *Workspaces) Refresh(ctx context.Context) (err error) {
	for _, known := range ws.byID.Range {
		w := known.(*Workspace)
		if record := w.Record(); record != nil && (record.Placement.Home == ws.Local || ws.Regions.Serving(record.Placement.Home)) {
			err = cmp.Or(err, w.refresh(ctx, record))
		}
	}
	return err
}

// ID returns the workspace's id.
func (w *Workspace) ID() string { return w.name.Workspace }

// Record returns the latest record that this core knows.
func (w *Workspace) Record() *Record { return w.record.Load() }

// Settings returns the current settings, which the caller must not change.
func (w *Workspace) Settings() *protocol.Settings { return &w.Record().Settings }

// UpdateSettings changes the settings. They bind every command that arrives after it returns.
func (w *Workspace) UpdateSettings(ctx context.Context, update *protocol.SettingsUpdate) (*protocol.Settings, error) {
	err := w.Change(ctx, func(r *Record) error { return r.applySettings(update) })
	return w.Settings(), err
}

// SetPlacement changes the workspace's home and allowed regions.
func (w *Workspace) SetPlacement(ctx context.Context, wanted *protocol.Placement) (*protocol.Placement, error) {
	err := w.Change(ctx, func(r *Record) error { return r.applyPlacement(*wanted, w.all.Regions.Serving) })
	return &w.Record().Placement, err
}

// Use returns the region for a new channel: wanted, or else home. From then on that
// region stays allowed, and home stays where it is.
func (w *Workspace) Use(ctx context.Context, wanted string) (region string, err error) {
	if region = cmp.Or(wanted, w.Record().Placement.Home); slices.Contains(w.Record().Used, region) {
		return region, nil
	}
	err = w.Change(ctx, func(r *Record) error {
		region = cmp.Or(wanted, r.Placement.Home)
		return r.use(region)
	})
	return region, err
}

func (w *Workspace) readIn(ctx context.Context, region string) (stored []byte, record *Record, err error) {
	if stored, err = w.all.Regions.RegistryIn(region).Get(ctx, w.name); err != nil {
		return nil, nil, err
	}
	record, err = decode(stored, w.all.Home)
	return stored, record, err
}

// latest follows the record from home to home, and returns it with what its home
// stores, which is older if the record has only just moved there.
func (w *Workspace) latest(ctx context.Context, known *Record) (stored []byte, _ *Record, err error) {
	for {
		home := known.Placement.Home
		stored, there, err := w.readIn(ctx, home)
		if err != nil {
			return nil, nil, err
		}
		if there.Revision > known.Revision {
			known = there
		}
		if known.Placement.Home == home {
			return stored, known, nil
		}
	}
}

// Reread makes the cached record the latest. It fails if the workspace's home does not answer.
func (w *Workspace) Reread(ctx context.Context) error { return w.refresh(ctx, w.Record()) }

func (w *Workspace) refresh(ctx context.Context, known *Record) error {
	_, record, err := w.latest(ctx, known)
	if err == nil {
		w.adopt(ctx, record)
	}
	return err
}

// Change stores what edit makes of a copy of the record, and tells every core. edit may
// run more than once, even on its own result, and must clone what the record points to
// before changing it.
func (w *Workspace) Change(ctx context.Context, edit func(*Record) error) error {
	for {
		old, current, err := w.latest(ctx, w.Record())
		if err != nil {
			return fmt.Errorf("read the workspace: %w", err)
		}
		next := new(*current)
		next.Revision++
		if err := edit(next); err != nil {
			return err
		}
		value, err := protocol.Marshal(next)
		if err != nil {
			return fmt.Errorf("encode the workspace: %w", err)
		}
		stored, err := w.all.Regions.RegistryIn(current.Placement.Home).Swap(ctx, w.name, old, value)
		if err != nil {
			return fmt.Errorf("store the workspace: %w", err)
		}
		if bytes.Equal(stored, value) {
			w.adopt(ctx, next)
			w.all.Regions.Announce(w.name.Workspace, value)
			return nil
		}
	}
}

// keep caches a record, unless a later one is there.
func (w *Workspace) keep(record *Record) {
	for {
		old := w.Record()
		if old != nil && old.Revision >= record.Revision {
			return
		}
		if w.record.CompareAndSwap(old, record) {
			break
		}
	}
	for _, watcher := range w.all.Watchers {
		watcher(w)
	}
}

// adopt caches a record, and keeps a copy if the workspace is allowed in this region.
// A copy that fails is made at the next refresh.
func (w *Workspace) adopt(ctx context.Context, record *Record) {
	w.keep(record)
	if !slices.Contains(record.Placement.Regions, w.all.Local) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if err := w.copyHere(ctx, record); err != nil {
		w.all.Logger.Warn("cannot keep a copy of a workspace's record", "workspace", w.name.Workspace, "error", err)
	}
}

func (w *Workspace) copyHere(ctx context.Context, record *Record) error {
	for {
		old, copied, err := w.readIn(ctx, w.all.Local)
		if err != nil || copied.Revision >= record.Revision {
			return err
		}
		value, err := protocol.Marshal(record)
		if err == nil {
			_, err = w.all.Regions.RegistryIn(w.all.Local).Swap(ctx, w.name, old, value)
		}
		if err != nil {
			return err
		}
	}
}
