package workspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// EmbeddedRegion names the one region of an embedded server.
const EmbeddedRegion = "local"

// Move says that a workspace came from an embedded server.
type Move struct {
	// From is that server's epoch, and To a region.
	From     string `json:"from"`
	To       string `json:"to"`
	Attempts int64  `json:"attempts"`
	// Finished is zero until all of the workspace is here. Until then nobody is given it.
	Finished protocol.TS `json:"finished,omitzero"`
}

// Arriving reports whether a move into the cluster has begun and not finished.
func (r *Record) Arriving() bool { return r.Moved != nil && r.Moved.Finished == 0 }

// served returns the workspace, whose record is cached, unless it is half here.
func (w *Workspace) served() (*Workspace, error) {
	if w.Record().Arriving() {
		return nil, protocol.Errorf(protocol.CodeUnavailable, "the workspace is being moved into this cluster")
	}
	return w, nil
}

// RegionNamed returns the region that a name in an id now stands for.
func (r *Record) RegionNamed(name string) string {
	if name == EmbeddedRegion && r.Moved != nil {
		return r.Placement.Home
	}
	return name
}

// Latest returns a workspace as its home has it now, even one that is being moved.
func (ws *Workspaces) Latest(ctx context.Context, id string) (*Workspace, error) {
	w := ws.entry(id)
	_, copied, err := w.readIn(ctx, ws.Local)
	if err == nil {
		err = w.refresh(ctx, copied)
	}
	if err != nil {
		return nil, fmt.Errorf("read workspace %s: %w", id, err)
	}
	return w, nil
}

// ReadEmbedded returns a workspace's record in an embedded server's store.
func ReadEmbedded(ctx context.Context, from store.Registry, id string) (*Record, error) {
	stored, err := from.Get(ctx, RecordName(id))
	if err != nil {
		return nil, err
	}
	return decode(stored, EmbeddedRegion)
}

// FinishMove gives the workspace all that its record had on the embedded server, with the
// move's region for its home, and lets it be served.
func (w *Workspace) FinishMove(ctx context.Context, was *Record, now protocol.TS) error {
	return w.Change(ctx, func(r *Record) error {
		next, home := *was, r.Moved.To
		next.Revision, next.Moved = r.Revision, new(*r.Moved)
		next.Moved.Finished = now
		next.Placement, next.Used = protocol.Placement{Home: home, Regions: []string{home}}, []string{home}
		// The feed here has nothing of the workspace's from before, and may not reach that far.
		next.Webhooks = slices.Clone(was.Webhooks)
		for i := range next.Webhooks {
			next.Webhooks[i].From = now
		}
		*r = next
		return nil
	})
}
