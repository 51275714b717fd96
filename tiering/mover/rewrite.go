package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

const (
	// staleRounds bounds a stage in which files keep going stale. The first round meets every promise.
	staleRounds = 4
	segmentPage = 64
)

// rewriteStale returns nil once every file that was stale at the call is gone.
func (p *pass) rewriteStale(ctx context.Context) error {
	p.beginStage("rewriting files")
	for range staleRounds {
		entries, err := list(ctx, p.Store, store.StaleFileName(p.workspace, ""))
		if err != nil || len(entries) == 0 {
			return err
		}
		p.advance(0, int64(len(entries)))
		err = p.patiently(ctx, func() error {
			left := entries
			entries = nil
			return carryOn(ctx, left, func(entry *store.Entry) error {
				err := p.rewriteOne(ctx, entry)
				if errors.Is(err, errBusy) {
					entries = append(entries, entry)
				}
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) rewriteOne(ctx context.Context, stale *store.Entry) error {
	if stale.Value[0] > store.FormatVersion {
		return store.ErrNewerFormat
	}
	defer p.lease.release(ctx)
	file, err := p.takeFile(ctx, string(stale.Name))
	if err == nil && file == nil {
		err = p.deleteFile(ctx, string(stale.Name))
	} else if err == nil {
		if err = p.replaceFiles(ctx, []*store.ColdFile{file}); err == nil {
			p.counts.RewrittenFiles++
		}
	}
	if err == nil {
		p.advance(1, 0)
	}
	return err
}

// takeFile claims a file that has settled, and returns nil if it is not in the catalogue.
func (p *pass) takeFile(ctx context.Context, key string) (*store.ColdFile, error) {
	if err := p.recover(ctx, parquetv1.ID(key)); err != nil {
		return nil, err
	}
	if err := p.lease.claim(ctx, p.workspace, "file/"+key); err != nil {
		return nil, err
	}
	found, err := get[listing](ctx, p.Store, listingName(p.workspace, key))
	if found == nil {
		return nil, err
	}
	return found.File, err
}

// replaceFiles puts what is read from some stale files into a new one, and deletes them.
func (p *pass) replaceFiles(ctx context.Context, files []*store.ColdFile) error {
	err := channel.Overtaken()
	for tries := 0; overtaken(err) && tries < mostTries; tries++ {
		if tries > 0 {
			retry.Sleep(ctx, retry.Backoff(firstPause, longestPause, tries), nil)
		}
		err = p.leaveFiles(ctx, files)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = p.deleteFile(ctx, files[i].Key)
	}
	return err
}

// leaveFiles returns nil once no channel points at any of some files, which have settled.
func (p *pass) leaveFiles(ctx context.Context, files []*store.ColdFile) (failure error) {
	d, err := p.beginDraft(ctx)
	if err != nil {
		return err
	}
	defer d.end(ctx)
	sources, spans, err := p.loadAll(ctx, files)
	if err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(spans))
	err = p.eachView(ctx, ids, func(i int, view *channel.View) bool {
		from := p.Chat.History(view)
		from.Store.Archive = sources
		err := p.copyCold(ctx, d, from, sources, spans[ids[i]], func(accepted bool) {
			if !accepted {
				failure = cmp.Or(failure, channel.Overtaken())
			}
		})
		if errors.Is(err, parquetv1.ErrNotLoaded) {
			err = channel.Overtaken()
		} else if err != nil {
			err = fmt.Errorf("copy channel %s: %w", ids[i], p.unlessChanged(ctx, view, err))
		}
		failure = cmp.Or(failure, err)
		return err == nil || overtaken(err)
	})
	if err == nil && (failure == nil || overtaken(failure)) {
		err = d.commit(ctx)
	}
	return cmp.Or(err, failure)
}

// loadAll returns those of some files that are not gone, and the seqs that each channel has in them.
func (p *pass) loadAll(ctx context.Context, files []*store.ColdFile) (parquetv1.Wholes, map[string]parquetv1.Span, error) {
	sources, spans := make(parquetv1.Wholes), make(map[string]parquetv1.Span)
	for _, file := range files {
		whole, err := p.load(ctx, file)
		var found []parquetv1.Span
		if err == nil {
			sources[file.Key] = whole
			found, err = whole.Spans()
		}
		if err != nil {
			if listed, getErr := p.Store.Get(ctx, listingName(p.workspace, file.Key)); listed != nil || getErr != nil {
				return nil, nil, err
			}
		}
		for _, span := range found {
			if known, seen := spans[span.ChannelID]; seen {
				span.FirstSeq, span.LastSeq = min(span.FirstSeq, known.FirstSeq), max(span.LastSeq, known.LastSeq)
			}
			spans[span.ChannelID] = span
		}
		p.yield(ctx)
	}
	return sources, spans, nil
}

// copyCold adds a channel's segments in the sources to the draft, joining those that meet.
func (p *pass) copyCold(ctx context.Context, d *draft, from history.Reader, sources parquetv1.Wholes, span parquetv1.Span, answered func(bool)) error {
	runs, err := runsIn(ctx, from, sources, span)
	if err != nil {
		return err
	}
	for _, old := range runs {
		first, last := old[0], old[len(old)-1]
		replace := channel.NewReplace(p.workspace)
		replace.Basis, replace.Old = from.View.Marks.GetBasis(), old
		replace.New = &store.Segment{After: first.After, Through: last.Through, FirstTs: first.FirstTs, LastTs: last.LastTs, Passed: from.View.Marks.Passed(first.After, last.Through)}
		part := &part{channel: span.ChannelID, command: replace, segment: replace.New}
		if _, err := d.copy(ctx, part, from, last.Through, func(*store.Event) bool { return true }); err != nil {
			return err
		}
		d.add(part, answered)
	}
	return nil
}

// runsIn returns a channel's segments in the sources, in runs with no seq between them.
func runsIn(ctx context.Context, from history.Reader, sources parquetv1.Wholes, span parquetv1.Span) (runs [][]*store.Segment, _ error) {
	var last *store.Segment
	for next := span.FirstSeq; next <= span.LastSeq; {
		page, err := from.Segments(ctx, next, segmentPage)
		if err != nil {
			return nil, err
		}
		for _, s := range page {
			if next = s.Through + 1; sources[s.File.GetKey()] == nil {
				continue
			}
			if last == nil || last.Through != s.After {
				runs = append(runs, nil)
			}
			runs[len(runs)-1], last = append(runs[len(runs)-1], s), s
		}
		if len(page) < segmentPage {
			break
		}
	}
	return runs, nil
}
