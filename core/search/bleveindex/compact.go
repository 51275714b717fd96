package bleveindex

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/index/scorch/mergeplan"
	segment "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const compactPoll = 20 * time.Millisecond

// Compact implements [index.Compacter].
func (e *Engine) Compact(ctx context.Context, number index.Generation) error {
	e.compacting.Lock()
	defer e.compacting.Unlock()
	return e.use(number, func(g *generation) error {
		if err := g.rewriteDeleted(ctx); err != nil {
			return err
		}
		return g.awaitRemovals(ctx)
	})
}

// segmentFiles says of each file in use whether it holds a document that has been deleted.
func (g *generation) segmentFiles() (files map[string]bool, err error) {
	files = make(map[string]bool)
	err = g.read(func(snapshot *scorch.IndexSnapshot) error {
		for _, s := range snapshot.Segments() {
			if file, ok := s.Segment().(segment.PersistedSegment); ok {
				files[filepath.Base(file.Path())] = s.LiveSize() < s.FullSize()
			}
		}
		return nil
	})
	return files, err
}

// rewriteDeleted writes again each segment that holds a deleted document, and no other.
func (g *generation) rewriteDeleted(ctx context.Context) error {
	oneByOne := mergeplan.SingleSegmentMergePlanOptions
	oneByOne.SegmentsPerMergeTask, oneByOne.CalcBudget = 1, func(int64, int64, *mergeplan.MergePlanOptions) int { return 0 }
	if err := g.write(ctx, nil); err != nil { // which waits until every segment has a file
		return err
	}
	before, err := g.segmentFiles()
	for now, merged := before, false; err == nil; merged = true {
		left := false
		for name := range now {
			left = left || before[name]
		}
		if !left {
			break
		}
		if merged {
			retry.Sleep(ctx, compactPoll, nil)
		}
		// Scorch plans nothing for a lone segment, so a tombstone of no channel makes a second.
		if len(now) == 1 {
			err = g.write(ctx, []index.Document{{Version: uint64(time.Now().UnixNano()), Deleted: true}})
		}
		if err = errors.Join(err, g.scorch.(*scorch.Scorch).ForceMerge(ctx, &oneByOne), g.interrupted(ctx)); err == nil {
			now, err = g.segmentFiles()
		}
	}
	return err
}

func (g *generation) interrupted(ctx context.Context) error {
	select {
	case <-g.closing:
		return index.ErrNoGeneration
	default:
		return ctx.Err()
	}
}

// awaitRemovals returns once the files that are no longer in use are gone. Scorch removes
// them only after it has written something.
func (g *generation) awaitRemovals(ctx context.Context) error {
	entries, err := os.ReadDir(g.path)
	for err == nil {
		var inUse map[string]bool
		inUse, err = g.segmentFiles()
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			_, used := inUse[entry.Name()]
			_, statErr := entry.Info()
			return used || filepath.Ext(entry.Name()) != ".zap" || errors.Is(statErr, fs.ErrNotExist)
		})
		if len(entries) == 0 || err != nil {
			break
		}
		retry.Sleep(ctx, compactPoll, nil)
		err = errors.Join(g.write(ctx, nil), g.interrupted(ctx))
	}
	return err
}
