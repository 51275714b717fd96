package move

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
)

// A batch ends at either bound.
const (
	batchItems = 4000
	batchBytes = 2 << 20
)

// batch is what is written at once.
type batch struct {
	rows store.Projection
	// records are by group, since a group's swaps take turns.
	records map[string][]record
	// checks read back what the rows say of channels.
	checks       []func(context.Context) error
	items, bytes int
}

type record struct {
	name  store.RecordName
	value []byte
}

func differs(what string, args ...any) error {
	return fmt.Errorf("%s did not read back as written", fmt.Sprintf(what, args...))
}

// added counts what has joined the batch, and writes that if it is full.
func (m *move) added(ctx context.Context, items, bytes int) error {
	if m.items, m.bytes = m.items+items, m.bytes+bytes; m.items < batchItems && m.bytes < batchBytes {
		return nil
	}
	return m.flush(ctx)
}

func (m *move) addRow(ctx context.Context, key store.RowKey, value []byte) error {
	m.rows.Put(key.Holding(value))
	return m.added(ctx, 1, len(key.Partition)+len(key.Name)+len(value))
}

func (m *move) addRecord(ctx context.Context, name store.RecordName, value []byte) error {
	if m.records == nil {
		m.records = make(map[string][]record)
	}
	m.records[name.Group] = append(m.records[name.Group], record{name, value})
	return m.added(ctx, 1, len(name.Group)+len(name.Name)+len(value))
}

// flush notes the batch in the trail, writes it and reads it back.
func (m *move) flush(ctx context.Context) error {
	b := m.batch
	m.batch = batch{}
	if err := m.extendTrail(ctx, &b); err != nil {
		return err
	}
	b.rows.Checkpoint = &store.Checkpoint{Time: m.time}
	if err := m.To.Store.Project(ctx, 0, &b.rows); err != nil {
		return err
	}
	names := make(map[store.Partition][]string)
	for key := range b.rows.Rows {
		names[key.Partition] = append(names[key.Partition], key.Name)
	}
	steps := b.checks
	for partition, names := range names {
		steps = append(steps, func(ctx context.Context) error { return m.checkRows(ctx, &b, partition, names) })
	}
	for group := range maps.Values(b.records) {
		steps = append(steps, func(ctx context.Context) error { return m.writeRecords(ctx, group) })
	}
	return each(ctx, steps, func(ctx context.Context, step func(context.Context) error) error { return step(ctx) })
}

func (m *move) checkRows(ctx context.Context, b *batch, partition store.Partition, names []string) error {
	slices.Sort(names)
	stored, err := m.To.Store.Rows(ctx, partition, names)
	if err == nil && !slices.EqualFunc(stored, names, func(row *store.Entry, name string) bool {
		return string(row.Name) == name && bytes.Equal(row.Value, b.rows.Rows[partition.Row(name)].Value)
	}) {
		return differs("the rows of %q", partition)
	}
	return err
}

// writeRecords swaps them in, so that a later swap follows whatever this machine's clock says.
func (m *move) writeRecords(ctx context.Context, records []record) error {
	for _, r := range records {
		if err := store.Set(ctx, m.To.Store, r.name, r.value); err != nil {
			return err
		}
		if stored, err := m.To.Store.Get(ctx, r.name); err != nil {
			return err
		} else if !bytes.Equal(stored, r.value) {
			return differs("a record of %q", r.name.Group)
		}
	}
	return nil
}

// each is [chat.Each] for work that has no result.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	_, err := chat.Each(ctx, items, func(ctx context.Context, item T) (struct{}, error) { return struct{}{}, do(ctx, item) })
	return err
}
