package pebblestore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// runBytes ends a run of events. A busy channel then costs one row for many
// events, while reading one event decodes only a few others.
const runBytes = 8 << 10

// Checkpoint implements [store.Projections].
func (s *Store) Checkpoint(_ context.Context, shard int) (*store.Checkpoint, error) {
	checkpoint, err := getRecord[store.Checkpoint](s, newKey().shard(tableCheckpoint, shard))
	if checkpoint == nil && err == nil {
		checkpoint = &store.Checkpoint{}
	}
	return checkpoint, err
}

// Project implements [store.Projections]. The rows and the checkpoint are one
// atomic write, so a projection is either new or wholly stored.
func (s *Store) Project(ctx context.Context, shard int, p *store.Projection) error {
	stored, err := s.Checkpoint(ctx, shard)
	follows := p.Checkpoint.Position > 0
	if err != nil || (follows && stored.Position >= p.Checkpoint.Position) {
		return err
	}
	w := newWriter(s.batchFor(p))
	w.putRows(p.Rows)
	for id, rows := range p.Channels {
		for part, record := range rows.Parts() {
			w.put(append(w.key.of(tableSummary, id), byte(part)), record)
		}
		w.putMembers(id, rows)
		w.putIndexes(id, rows.Events)
		w.putLane(id, store.LaneMessages, rows.Events)
		w.putLane(id, store.LaneOthers, rows.Events)
		w.putKeys(id, rows.Keys)
		for _, event := range rows.Erased {
			w.replace(newKey().lane(id, event.Bucket, event.Lane()), event)
		}
		for _, destruction := range rows.Destroyed {
			w.destroy(newKey().lane(id, destruction.Bucket, store.LaneMessages), destruction)
			w.destroy(newKey().lane(id, destruction.Bucket, store.LaneOthers), destruction)
			if destruction.WaypointsThrough != 0 {
				waypoints := newKey().partition(id.Waypoints(destruction.Bucket))
				w.deleteEach(waypoints, slices.Clone(waypoints).number(uint64(destruction.WaypointsThrough)+1))
			}
		}
	}
	if follows {
		w.put(w.key.shard(tableCheckpoint, shard), p.Checkpoint)
	}
	if err := w.commit(); err != nil {
		return fmt.Errorf("project: %w", err)
	}
	return nil
}

// batchFor returns a batch that can be read, with what it holds so far, if p needs that.
func (s *Store) batchFor(p *store.Projection) *pebble.Batch {
	for _, rows := range p.Channels {
		if len(rows.Destroyed)+len(rows.Erased) > 0 {
			return s.db.NewIndexedBatch()
		}
	}
	return s.db.NewBatch()
}

func (w *writer) putMembers(id store.ChannelID, rows *store.ChannelRows) {
	for user, member := range rows.Members {
		if member.Removed {
			w.delete(w.key.of(tableMember, id).text(user))
			w.delete(w.key.membership(id.Workspace, user).text(id.ID))
			continue
		}
		w.put(w.key.of(tableMember, id).text(user), member)
		if rows.Joined(member) {
			w.set(w.key.membership(id.Workspace, user).text(id.ID), nil)
		}
	}
}

func (w *writer) putIndexes(id store.ChannelID, events []*store.Event) {
	for _, event := range events {
		if event.OpensBucket() {
			bucket := &store.Bucket{FirstSeq: event.Seq, FirstTs: event.Ts}
			w.put(w.key.of(tableBucket, id).number(event.Seq), bucket)
			w.put(w.key.of(tableBucketTime, id).number(uint64(event.Ts)), bucket)
		}
	}
}

func (w *writer) putLane(id store.ChannelID, lane store.Lane, events []*store.Event) {
	var run store.Run
	size := 0
	flush := func() {
		if len(run.Events) > 0 {
			last := run.Events[len(run.Events)-1]
			w.put(w.key.lane(id, last.Bucket, lane).number(last.Seq), &run)
			run.Events, size = run.Events[:0], 0
		}
	}
	for _, event := range events {
		if size >= runBytes || event.OpensBucket() {
			flush()
		}
		if event.Lane() == lane {
			run.Events = append(run.Events, event)
			size += event.SizeVT()
		}
	}
	flush()
}

// destroy rewrites the runs of a lane that hold any of a destruction's events.
func (w *writer) destroy(lane key, d *store.Destruction) {
	err := iterate(w.batch, slices.Clone(lane).number(d.After+1), lane.end(), func(rows *pebble.Iterator) error {
		for more := rows.First(); more; more = rows.Next() {
			kept, err := decodeRun(nil, rows, func(seq uint64) bool { return seq <= d.After || seq > d.Through })
			if err != nil {
				return err
			}
			if w.delete(rows.Key()); len(kept) > 0 {
				w.put(slices.Clone(lane).number(kept[len(kept)-1].Seq), &store.Run{Events: kept})
			}
			if store.NumberIn(rows.Key()[len(lane):]) >= d.Through {
				break
			}
		}
		return nil
	})
	w.err = cmp.Or(w.err, err)
}

// replace rewrites the run that holds an event's seq, if any still does.
func (w *writer) replace(lane key, event *store.Event) {
	err := iterate(w.batch, slices.Clone(lane).number(event.Seq), lane.end(), func(rows *pebble.Iterator) error {
		if !rows.First() {
			return nil
		}
		run, err := decodeRow[store.Run](rows)
		if i := slices.IndexFunc(run.GetEvents(), func(e *store.Event) bool { return e.Seq == event.Seq }); i >= 0 {
			run.Events[i] = event
			w.put(rows.Key(), run)
		}
		return err
	})
	w.err = cmp.Or(w.err, err)
}

// deleteEach deletes keys one by one, since many deletions of ranges slow every read.
func (w *writer) deleteEach(from, before key) {
	err := iterate(w.batch, from, before, func(rows *pebble.Iterator) error {
		for more := rows.First(); more; more = rows.Next() {
			w.delete(rows.Key())
		}
		return nil
	})
	w.err = cmp.Or(w.err, err)
}

func (w *writer) putKeys(id store.ChannelID, keys []store.KeyRow) {
	// In order, each row goes into the memtable beside the last, with no search.
	keys = slices.Clone(keys)
	slices.SortFunc(keys, func(a, b store.KeyRow) int { return bytes.Compare(a.Digest[:], b.Digest[:]) })
	var keyed store.Keyed
	for _, row := range keys {
		keyed.Seq, keyed.Ts = row.Event.Seq, row.Event.Ts
		w.put(append(w.key.keysOf(id, row.Day), row.Digest[:]...), &keyed)
	}
}
