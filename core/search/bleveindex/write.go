package bleveindex

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/dunlin-im/dunlin/core/search/index"
)

func (g *generation) write(ctx context.Context, docs []index.Document) error {
	latest := make(map[string]*index.Document, len(docs))
	for i := range docs {
		d := &docs[i]
		if id := idOf(d.Key); latest[id] == nil || latest[id].Version < d.Version {
			latest[id] = d
		}
	}
	ids := slices.Collect(maps.Keys(latest))
	return g.apply(ctx, func(snapshot *scorch.IndexSnapshot, batch *bleve.Batch) error {
		for _, s := range snapshot.Segments() {
			numbers, err := s.DocNumbers(ids)
			if err != nil {
				return err
			}
			err = eachStored(s, numbers.ToArray(), func(id string, stored *index.Document) {
				if d := latest[id]; d != nil && d.Version <= stored.Version {
					delete(latest, id)
				}
			})
			if err != nil {
				return err
			}
		}
		for id, d := range latest {
			batch.Update(newDocument(id, d))
		}
		return nil
	})
}

func (g *generation) drop(ctx context.Context, spans []index.Span) error {
	return g.apply(ctx, func(snapshot *scorch.IndexSnapshot, batch *bleve.Batch) error {
		for _, span := range spans {
			inChannel := func(p *postings) *roaring.Bitmap { return p.of(channelEntry(span.Workspace, span.Channel)) }
			if err := planRemoval(snapshot, batch, inChannel, func(d *index.Document) bool { return d.Seq <= span.Through }); err != nil {
				return err
			}
		}
		return nil
	})
}

// expire writes nothing when nothing is due, so that an idle server's disk stays idle.
func (g *generation) expire(ctx context.Context, expired index.Expired) error {
	plan := func(snapshot *scorch.IndexSnapshot, batch *bleve.Batch) error {
		return planRemoval(snapshot, batch, func(p *postings) *roaring.Bitmap { return p.expiring(expired) }, expired.Matches)
	}
	due := bleve.NewBatch()
	if err := g.read(func(snapshot *scorch.IndexSnapshot) error { return plan(snapshot, due) }); err != nil || len(due.IndexOps) == 0 {
		return err
	}
	return g.apply(ctx, plan)
}

// planRemoval has batch delete the documents among some that are to go.
func planRemoval(snapshot *scorch.IndexSnapshot, batch *bleve.Batch, among func(*postings) *roaring.Bitmap, goes func(*index.Document) bool) error {
	for _, s := range snapshot.Segments() {
		entries, err := newPostings(s)
		if err != nil {
			return err
		}
		err = eachStored(s, entries.alive(among(entries)).ToArray(), func(id string, stored *index.Document) {
			if goes(stored) {
				batch.Delete(id)
			}
		})
		if err := cmp.Or(err, entries.err); err != nil {
			return err
		}
	}
	return nil
}

func eachStored(s *scorch.SegmentSnapshot, numbers []uint32, visit func(id string, stored *index.Document)) error {
	documents := newReader()
	for _, number := range numbers {
		id, err := s.DocID(uint64(number))
		if err != nil {
			return err
		}
		stored, err := documents.load(s.Segment(), number)
		if err != nil {
			return err
		}
		visit(string(id), stored)
	}
	return nil
}
