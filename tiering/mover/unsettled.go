package mover

import (
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// lateUpload is how long after a file is discarded its upload might still arrive.
const lateUpload = time.Hour

// intent records a file that has not settled. Whoever finds that its lease is over finishes it.
type intent struct {
	State intentState     `json:"state"`
	Lease string          `json:"lease,omitzero"`
	File  *store.ColdFile `json:"file,omitzero"`
	// DiscardedAt is by the discarding mover's clock.
	DiscardedAt time.Time `json:"discarded_at,omitzero"`
}

type intentState string

// The states. Each is entered by a swap, so a file is either discarded or verified, never both.
const (
	// reading has no object yet.
	reading intentState = "reading"
	// writing may have objects, which no channel has been told of.
	writing intentState = "writing"
	// verified may be pointed at by channels, now or by commands that are on their way.
	verified intentState = "verified"
	// discarded has had its objects deleted, or is about to.
	discarded intentState = "discarded"
)

func intentName(workspace, id string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "unsettled-files", Name: id}
}

func (p *pass) unsettled(ctx context.Context) (ids []string, _ error) {
	entries, err := list(ctx, p.Store, intentName(p.workspace, ""))
	for _, entry := range entries {
		ids = append(ids, string(entry.Name))
	}
	return ids, err
}

// recoverAbandoned finishes the files of movers that are dead.
func (p *pass) recoverAbandoned(ctx context.Context) error {
	ids, err := p.unsettled(ctx)
	if err != nil {
		return err
	}
	return ignoreBusy(carryOn(ctx, ids, func(id string) error { return p.recover(ctx, id) }))
}

// awaitUnsettled returns once every file that had not settled at the call has, or is gone.
func (p *pass) awaitUnsettled(ctx context.Context) error {
	ids, err := p.unsettled(ctx)
	if err != nil {
		return err
	}
	return carryOn(ctx, ids, func(id string) error { return whileBusy(ctx, func() error { return p.recover(ctx, id) }) })
}

// recover finishes one unsettled file, or returns errBusy if its mover is alive.
func (p *pass) recover(ctx context.Context, id string) error {
	name := intentName(p.workspace, id)
	found, err := update(ctx, p.Store, name, func(i *intent) (*intent, error) {
		if i == nil || i.State == discarded {
			return i, nil
		}
		switch alive, err := p.holds(ctx, i); {
		case err != nil:
			return nil, err
		case alive:
			return nil, errBusy
		case i.State == reading:
			return nil, nil
		case i.State == writing:
			return &intent{State: discarded, File: i.File, DiscardedAt: p.Now()}, nil
		}
		return i, nil
	})
	if err != nil || found == nil {
		return err
	}
	if found.State == verified {
		err = p.adopt(ctx, name, found.File)
	} else if err = p.deleteFile(ctx, found.File.Key); p.Now().Sub(found.DiscardedAt) < lateUpload {
		return err
	}
	if err != nil {
		return err
	}
	return store.Set(ctx, p.Store, name, nil)
}

func (p *pass) holds(ctx context.Context, i *intent) (bool, error) {
	if i.Lease == "" {
		return false, nil
	}
	return p.alive(ctx, i.Lease)
}

// adopt settles a verified file as stale, once no command can point another channel at it.
// Writing it again then keeps just the rows that are read from it.
func (p *pass) adopt(ctx context.Context, name store.RecordName, file *store.ColdFile) error {
	whole, err := p.load(ctx, file)
	var spans []parquetv1.Span
	if err == nil {
		spans, err = whole.Spans()
	}
	if err == nil {
		_, err = chat.Each(ctx, spans, func(ctx context.Context, span parquetv1.Span) (bool, error) {
			return p.send(ctx, span.ChannelID, channel.NewAbort(p.workspace))
		})
	}
	if err == nil {
		return p.admit(ctx, file, true)
	}
	if stored, getErr := p.Store.Get(ctx, name); stored == nil && getErr == nil {
		return nil // another mover has done all this, and may have deleted the file
	}
	return fmt.Errorf("settle %s: %w", file.Key, err)
}

func (p *pass) load(ctx context.Context, file *store.ColdFile) (*parquetv1.Whole, error) {
	ctx, cancel := storageContext(ctx, file.Size)
	defer cancel()
	return parquetv1.Load(ctx, p.Objects, p.workspace, file)
}
