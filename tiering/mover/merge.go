package mover

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// A file is small while it is under this fraction of a full one.
	smallFraction = 4
	// A merge takes fewestMerged to mostMerged files.
	fewestMerged, mostMerged = 4, 32
)

type smallFile struct {
	Size int64 `json:"size"`
}

// smallName names a file among the small ones of its folder.
func smallName(workspace, key string) store.RecordName {
	folder, name := path.Split(key)
	return store.RecordName{Workspace: workspace, Group: "small-files\n" + path.Base(folder), Name: name}
}

// unmergedName names a folder that has gained a small file. Its value changes with each.
func unmergedName(workspace, folder string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "unmerged-folders", Name: folder}
}

type candidate struct {
	key  string
	size int64
}

// worthMerging returns the smallest of some files, if merging them makes a file at least half
// as large again as the largest. So an event is written again only a few times in its life.
func worthMerging(files []candidate, fileBytes int64) (chosen []candidate) {
	slices.SortFunc(files, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.key, b.key)) })
	var smaller int64
	for i, file := range files[:min(len(files), mostMerged)] {
		if smaller+file.size > fileBytes {
			break
		}
		if i+1 >= fewestMerged && file.size <= 2*smaller {
			chosen = files[:i+1]
		}
		smaller += file.size
	}
	return chosen
}

func (p *pass) mergeSmall(ctx context.Context) error {
	p.beginStage("merging files")
	folders, err := list(ctx, p.Store, unmergedName(p.workspace, ""))
	if err != nil {
		return err
	}
	merged := p.counts.MergedFiles
	err = carryOn(ctx, folders, func(folder *store.Entry) error { return ignoreBusy(p.mergeFolder(ctx, string(folder.Name))) })
	if p.counts.MergedFiles > merged && err == nil {
		return p.rewriteStale(ctx) // a merge that raced with a change leaves a stale file
	}
	return err
}

func (p *pass) mergeFolder(ctx context.Context, folder string) error {
	for name := unmergedName(p.workspace, folder); ; {
		changed, err := p.Store.Get(ctx, name)
		if err != nil {
			return err
		}
		files, err := p.smallFiles(ctx, folder)
		if err != nil {
			return err
		}
		if files = worthMerging(files, int64(p.config.FileBytes)); files == nil {
			_, err = p.Store.Swap(ctx, name, changed, nil)
			return err
		}
		if err := p.merge(ctx, files); err != nil {
			return err
		}
	}
}

func (p *pass) smallFiles(ctx context.Context, folder string) (files []candidate, _ error) {
	entries, err := list(ctx, p.Store, smallName(p.workspace, folder+"/"))
	for i := 0; i < len(entries) && err == nil; i++ {
		key := path.Join(folder, string(entries[i].Name))
		file, decodeErr := decode[smallFile](entries[i].Value)
		// One that is still stale could not be written again, and would fail a merge too.
		stale, getErr := p.Store.Get(ctx, store.StaleFileName(p.workspace, key))
		if err = cmp.Or(decodeErr, getErr); err == nil && stale == nil {
			files = append(files, candidate{key, file.Size})
		}
	}
	return files, err
}

// merge marks the files as stale first, so that a pass that follows a crash finishes with them.
func (p *pass) merge(ctx context.Context, chosen []candidate) error {
	defer p.lease.release(ctx)
	var files []*store.ColdFile
	for _, c := range chosen {
		file, err := p.takeFile(ctx, c.key)
		if err != nil {
			return err
		}
		if file == nil {
			return p.deleteFile(ctx, c.key)
		}
		files = append(files, file)
	}
	for _, file := range files {
		if err := mark(ctx, p.Store, store.StaleFileName(p.workspace, file.Key)); err != nil {
			return err
		}
	}
	if err := p.replaceFiles(ctx, files); err != nil {
		return err
	}
	p.counts.MergedFiles += int64(len(files))
	p.advance(int64(len(files)), 0)
	return nil
}
