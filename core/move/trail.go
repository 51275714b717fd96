package move

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
)

// The trail says how to undo each batch of an attempt, and is stored ahead of it. A region's
// store cannot list what it has of a workspace. Without the trail, what the server deleted
// between two attempts would stay from the first: a removed member, or an erased message.
//
// Summaries, the index of buckets and idempotency keys need no undoing. A server never drops
// the first two, and the last stay true.
type trailStep struct {
	// Undo is a [store.Commit].
	Undo    []byte             `json:"undo"`
	Records []store.RecordName `json:"records,omitempty"`
}

// trailName counts from zero. The steps that exist have no gap.
func (m *move) trailName(number int) store.RecordName {
	return store.RecordName{Workspace: m.Workspace, Group: "move-trail\n" + strconv.Itoa(number)}
}

func (m *move) extendTrail(ctx context.Context, b *batch) error {
	undo := new(store.Commit)
	for key := range b.rows.Rows {
		undo.Rows = append(undo.Rows, key.Erased())
	}
	for id, rows := range b.rows.Channels {
		change := &store.Change{Workspace: id.Workspace, ChannelId: id.ID, Head: rows.Head}
		for user := range rows.Members {
			change.Members = append(change.Members, &store.Member{UserId: user, Removed: true})
		}
		for i, event := range rows.Events {
			if i == 0 || event.OpensBucket() {
				change.Destroyed = append(change.Destroyed, &store.Destruction{Bucket: event.Bucket, After: event.Seq - 1})
			}
			change.Destroyed[len(change.Destroyed)-1].Through = event.Seq
		}
		undo.Changes = append(undo.Changes, change)
	}
	step := trailStep{Undo: store.Encode(undo)}
	for _, group := range b.records {
		for _, r := range group {
			step.Records = append(step.Records, r.name)
		}
	}
	encoded, err := people.Encode(step)
	if err != nil {
		return err
	}
	m.written++
	return store.Set(ctx, m.To.Store, m.trailName(m.written-1), encoded)
}

func (m *move) undoEarlier(ctx context.Context) error {
	return m.dropTrail(ctx, func(step trailStep) error {
		undo, err := store.Decode[store.Commit](step.Undo)
		if err != nil {
			return err
		}
		undo.Time = m.time - 1
		var p store.Projection
		p.Add(0, undo)
		if err := m.To.Store.Project(ctx, 0, &p); err != nil {
			return fmt.Errorf("undo an earlier attempt: %w", err)
		}
		return each(ctx, step.Records, func(ctx context.Context, name store.RecordName) error { return store.Set(ctx, m.To.Store, name, nil) })
	})
}

// dropTrail deletes the steps, last first, each after visit unless that is nil.
func (m *move) dropTrail(ctx context.Context, visit func(trailStep) error) error {
	count := 0
	for ; ; count++ {
		if stored, err := m.To.Store.Get(ctx, m.trailName(count)); err != nil {
			return err
		} else if stored == nil {
			break
		}
	}
	for number := count - 1; number >= 0; number-- {
		step, err := people.Read[trailStep](ctx, m.To.Store, m.trailName(number))
		if err == nil && visit != nil {
			err = visit(step)
		}
		if err == nil {
			err = store.Set(ctx, m.To.Store, m.trailName(number), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
