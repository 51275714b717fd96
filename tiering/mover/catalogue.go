package mover

import (
	"context"
	"crypto/rand"
	"path"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// listing is a file's entry in the catalogue. It is there from before any channel points at
// the file until none does, so a file without one may be deleted.
type listing struct {
	File  *store.ColdFile `json:"file"`
	Class string          `json:"class,omitzero"`
}

// monthName names an entry among those of the files whose latest event is in a date's month.
func monthName(workspace, date, rest string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "cold-files\n" + date[:len("2006-01")], Name: date + rest}
}

func listingName(workspace, key string) store.RecordName {
	return monthName(workspace, parquetv1.LastDate(key), " "+key)
}

func (p *pass) catalogue(ctx context.Context, file *store.ColdFile) error {
	_, err := update(ctx, p.Store, listingName(p.workspace, file.Key), func(*listing) (*listing, error) { return &listing{File: file}, nil })
	return err
}

// admit tells the later stages of a file that is about to settle.
func (p *pass) admit(ctx context.Context, file *store.ColdFile, stale bool) error {
	if stale {
		return mark(ctx, p.Store, store.StaleFileName(p.workspace, file.Key))
	}
	if file.Size < int64(p.config.FileBytes/smallFraction) {
		if _, err := update(ctx, p.Store, smallName(p.workspace, file.Key), func(*smallFile) (*smallFile, error) { return &smallFile{file.Size}, nil }); err != nil {
			return err
		}
		changed := append([]byte{store.FormatVersion}, rand.Text()...)
		if err := store.Set(ctx, p.Store, unmergedName(p.workspace, path.Dir(file.Key)), changed); err != nil {
			return err
		}
	}
	return p.noteForClass(ctx, file.Key)
}

// deleteFile removes a file that no channel points at or still could, and every record of it.
func (p *pass) deleteFile(ctx context.Context, key string) error {
	for _, name := range []store.RecordName{listingName(p.workspace, key), smallName(p.workspace, key)} {
		if err := store.Set(ctx, p.Store, name, nil); err != nil {
			return err
		}
	}
	deleting, cancel := storageContext(ctx, 0)
	defer cancel()
	for _, object := range []string{key, parquetv1.ManifestKey(key)} {
		if err := p.Objects.Delete(deleting, object); err != nil {
			return parquetv1.Unavailable(object, err)
		}
	}
	p.ForgetColdFile(ctx, key)
	return store.Set(ctx, p.Store, store.StaleFileName(p.workspace, key), nil)
}
