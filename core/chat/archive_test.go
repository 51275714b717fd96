package chat

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// memoryArchive is cold files that each hold one segment.
type memoryArchive struct {
	files sync.Map // of []*store.Event, by key
	count int
	down  atomic.Bool
}

func (a *memoryArchive) open(file *store.ColdFile) ([]*store.Event, error) {
	if a.down.Load() {
		return nil, protocol.Errorf(protocol.CodeColdUnavailable, "no answer for %s", file.Key)
	}
	events, found := a.files.Load(file.Key)
	if !found {
		return nil, protocol.Errorf(protocol.CodeColdDamaged, "%s is missing", file.Key)
	}
	return slices.Clone(events.([]*store.Event)), nil
}

func (a *memoryArchive) ColdEvents(_ context.Context, _ store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	events, err := a.open(file)
	return r.TakeFrom(nil, events), err
}

func (a *memoryArchive) ColdEventsAt(_ context.Context, _ store.ChannelID, file *store.ColdFile, seqs []uint64) ([]*store.Event, error) {
	events, err := a.open(file)
	return slices.DeleteFunc(events, func(e *store.Event) bool {
		_, wanted := slices.BinarySearch(seqs, e.Seq)
		return !wanted
	}), err
}

func (a *memoryArchive) ColdEventBy(_ context.Context, _ store.ChannelID, file *store.ColdFile, ts int64) (*store.Event, error) {
	events, err := a.open(file)
	return channel.LastAt(events, ts), err
}

func (r *rig) view() *channel.View {
	return must(r.SystemView(r.t.Context(), store.ChannelID{Workspace: "w", ID: modelChannel}))(r.t)
}

func (r *rig) stored(view *channel.View, after, through uint64) (events []*store.Event) {
	for left := (store.Range{From: after + 1, Through: through, Limit: math.MaxInt, MaxBytes: math.MaxInt}); !left.Done(); {
		events = append(events, must(r.History(view).Stored(r.t.Context(), &left))(r.t)...)
	}
	return events
}

// pack writes what is left of some seqs to a new file.
func (r *rig) pack(view *channel.View, s *store.Segment) *store.Segment {
	s.Passed = view.Marks.Passed(s.After, s.Through)
	events := r.stored(view, s.After, s.Through)
	for _, event := range events {
		if s.Bytes++; event.IsPost() {
			s.Messages++
		}
	}
	if events != nil {
		r.files.count++
		s.File = &store.ColdFile{Key: fmt.Sprint("file", r.files.count)}
		r.files.files.Store(s.File.Key, events)
	}
	return s
}

// move makes the log cold through the last event that is left at or before a seq.
func (r *rig) move(through uint64) {
	view := r.view()
	cold := view.Frontier(store.AgeCold)
	events := r.stored(view, cold.Last.Seq, through)
	if events == nil {
		return
	}
	last, move := events[len(events)-1], channel.NewMove("w")
	move.Basis, move.Frontier = view.Marks.GetBasis(), &store.Frontier{Last: last.Point()}
	move.Segment = r.pack(view, &store.Segment{After: cold.Last.Seq, Through: last.Seq, FirstTs: cold.NextTs, LastTs: last.Ts})
	for _, event := range events {
		move.Buckets, move.HotBytes = append(move.Buckets, event.Bucket), move.HotBytes+int64(event.SizeVT())
	}
	move.Buckets = slices.Compact(move.Buckets)
	must(r.Do(r.t.Context(), modelChannel, move))(r.t)
}

// rewrite packs each run of up to most neighbouring segments again, and deletes their files.
func (r *rig) rewrite(most int) {
	view := r.view()
	for left := must(r.History(view).Segments(r.t.Context(), 0, math.MaxInt32))(r.t); len(left) > 0; {
		n := 1
		for n < min(most, len(left)) && left[n].After == left[n-1].Through {
			n++
		}
		replace := channel.NewReplace("w")
		replace.Basis, replace.Old, left = view.Marks.GetBasis(), left[:n], left[n:]
		first, last := replace.Old[0], replace.Old[n-1]
		replace.New = r.pack(view, &store.Segment{After: first.After, Through: last.Through, FirstTs: first.FirstTs, LastTs: last.LastTs})
		must(r.Do(r.t.Context(), modelChannel, replace))(r.t)
		for _, old := range replace.Old {
			r.files.files.Delete(old.File.Key)
		}
	}
}
