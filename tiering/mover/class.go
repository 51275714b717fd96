package mover

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// classMark says how far through the catalogue files have their storage class. A file's date
// is that of its latest event.
type classMark struct {
	// Every file dated before From is in Class, and none is dated before Earliest.
	Class    string `json:"class"`
	From     string `json:"from"`
	Earliest string `json:"earliest"`
	// Files rises with each new one, which voids the work of a pass that did not see it.
	Files uint64 `json:"files"`
}

func classMarkName(workspace string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "tiering-class"}
}

func (p *pass) noteForClass(ctx context.Context, key string) error {
	date := parquetv1.LastDate(key)
	_, err := update(ctx, p.Store, classMarkName(p.workspace), func(m *classMark) (*classMark, error) {
		m = cmp.Or(m, &classMark{From: date, Earliest: date})
		m.From, m.Earliest, m.Files = min(m.From, date), min(m.Earliest, date), m.Files+1
		return m, nil
	})
	return err
}

// applyClass gives old files their storage class.
func (p *pass) applyClass(ctx context.Context) error {
	objects, classed := p.Objects.(objectstore.Classed)
	if p.config.Class == "" || !classed {
		return nil
	}
	p.beginStage("changing storage classes")
	seen, err := get[classMark](ctx, p.Store, classMarkName(p.workspace))
	if seen == nil {
		return err
	}
	from, before := seen.From, parquetv1.Date(int64(p.began)-p.config.ClassAfter.Microseconds())
	if seen.Class != p.config.Class {
		from = seen.Earliest
	}
	if from >= before {
		return nil
	}
	if err := p.classBetween(ctx, objects, from, before); err != nil {
		return ignoreBusy(err)
	}
	_, err = update(ctx, p.Store, classMarkName(p.workspace), func(m *classMark) (*classMark, error) {
		if m.Files == seen.Files {
			m.Class, m.From = p.config.Class, before
		}
		return m, nil
	})
	return err
}

func (p *pass) classBetween(ctx context.Context, objects objectstore.Classed, from, before string) error {
	day, err := time.Parse(time.DateOnly, from)
	if err != nil {
		return err
	}
	var days []string
	for ; from < before; from = day.Format(time.DateOnly) {
		days, day = append(days, from), day.AddDate(0, 1, 1-day.Day())
	}
	return carryOn(ctx, days, func(first string) error {
		entries, err := list(ctx, p.Store, monthName(p.workspace, first, ""))
		if err != nil {
			return err
		}
		return carryOn(ctx, entries, func(entry *store.Entry) error {
			found, err := decode[listing](entry.Value)
			if err != nil || found.Class == p.config.Class || string(entry.Name) >= before {
				return err
			}
			return p.setClass(ctx, objects, found.File.Key)
		})
	})
}

func (p *pass) setClass(ctx context.Context, objects objectstore.Classed, key string) error {
	defer p.lease.release(ctx)
	file, err := p.takeFile(ctx, key)
	if file == nil {
		return err
	}
	copying, cancel := storageContext(ctx, file.Size)
	defer cancel()
	failure := objects.SetClass(copying, key, p.config.Class)
	found, err := update(ctx, p.Store, listingName(p.workspace, key), func(l *listing) (*listing, error) {
		if l != nil && failure == nil {
			l.Class = p.config.Class
		}
		return l, nil
	})
	switch {
	case err != nil:
		return err
	case found == nil:
		// A change of class is a copy, which may have brought back a file deleted meanwhile.
		return p.deleteFile(ctx, key)
	case errors.Is(failure, objectstore.ErrNotFound):
		return parquetv1.Missing(key)
	case failure != nil:
		return parquetv1.Unavailable(key, failure)
	}
	p.counts.ReclassedFiles++
	p.advance(1, 0)
	return nil
}
