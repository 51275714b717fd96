// Package workspace keeps each tenant's settings. A workspace needs no creating:
// it exists, with the default settings, from its first token.
package workspace

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// record is the stored form of a workspace's settings. A setting that it lacks
// has its default.
type record struct {
	Version  int               `json:"version"`
	Settings protocol.Settings `json:"settings"`
}

// Workspaces hands out one [Workspace] for each id.
type Workspaces struct {
	Registry store.Registry
	byID     sync.Map
}

// Workspace is one tenant.
type Workspace struct {
	registry store.Registry
	name     store.RecordName
	settings atomic.Pointer[protocol.Settings]
	updating chan struct{} // capacity 1; held through an Update
}

// Get returns a workspace, reading its settings the first time.
func (ws *Workspaces) Get(ctx context.Context, id string) (*Workspace, error) {
	if known, ok := ws.byID.Load(id); ok {
		return known.(*Workspace), nil
	}
	w := &Workspace{registry: ws.Registry, name: store.RecordName{Workspace: id, Name: "settings"}, updating: make(chan struct{}, 1)}
	_, current, err := w.read(ctx)
	if err != nil {
		return nil, err
	}
	w.settings.Store(&current.Settings)
	known, _ := ws.byID.LoadOrStore(id, w)
	return known.(*Workspace), nil
}

// Settings returns the current settings, which the caller must not change.
func (w *Workspace) Settings() *protocol.Settings { return w.settings.Load() }

// Update changes the settings. They bind every command that arrives after it returns.
func (w *Workspace) Update(ctx context.Context, update *protocol.SettingsUpdate) (*protocol.Settings, error) {
	select {
	case w.updating <- struct{}{}:
		defer func() { <-w.updating }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		old, next, err := w.read(ctx)
		if err != nil {
			return nil, err
		}
		value, err := next.apply(update)
		if err != nil {
			return nil, fmt.Errorf("encode settings: %w", err)
		}
		stored, err := w.registry.Swap(ctx, w.name, old, value)
		if err != nil {
			return nil, fmt.Errorf("store settings: %w", err)
		}
		if bytes.Equal(stored, value) {
			w.settings.Store(&next.Settings)
			return &next.Settings, nil
		}
	}
}

// apply lays the update's JSON over the settings, and returns the record encoded.
func (r *record) apply(update *protocol.SettingsUpdate) ([]byte, error) {
	patch, err := protocol.Marshal(update)
	if err != nil {
		return nil, err
	}
	if err := protocol.Unmarshal(patch, &r.Settings); err != nil {
		return nil, err
	}
	return protocol.Marshal(r)
}

func (w *Workspace) read(ctx context.Context) (stored []byte, current *record, err error) {
	current = &record{Version: store.FormatVersion, Settings: protocol.DefaultSettings()}
	if stored, err = w.registry.Get(ctx, w.name); stored != nil {
		err = protocol.Unmarshal(stored, current)
	}
	if err == nil && current.Version > store.FormatVersion {
		err = store.ErrNewerFormat
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read settings: %w", err)
	}
	return stored, current, nil
}
