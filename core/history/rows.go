package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
)

// scanPage is how many rows a long scan reads at a time.
const scanPage = 2000

// pending returns the changes to a partition that the store may not have, by name.
func (h Reader) pending(partition store.Partition) (changes map[string][]byte) {
	for _, row := range h.View.Rows {
		if string(row.Partition) == string(partition) {
			if changes == nil {
				changes = make(map[string][]byte)
			}
			changes[string(row.Name)] = row.Value
		}
	}
	return changes
}

// Rows returns the values of those of the named rows that exist.
func (h Reader) Rows(ctx context.Context, keys ...store.RowKey) (map[store.RowKey][]byte, error) {
	names := make(map[store.Partition][]string)
	for _, key := range keys {
		names[key.Partition] = append(names[key.Partition], key.Name)
	}
	values := make(map[store.RowKey][]byte)
	for partition, names := range names {
		pending := h.pending(partition)
		names = slices.DeleteFunc(names, func(name string) bool {
			value, changed := pending[name]
			if len(value) > 0 {
				values[partition.Row(name)] = value
			}
			return changed
		})
		slices.Sort(names)
		stored, err := h.Store.Rows(ctx, partition, slices.Compact(names))
		if err != nil {
			return nil, fmt.Errorf("read rows of channel %s: %w", h.View.ID.ID, err)
		}
		for _, entry := range stored {
			values[partition.Row(string(entry.Name))] = entry.Value
		}
	}
	return values, nil
}

// Record fills record from a row, if there is one.
func (h Reader) Record(ctx context.Context, key store.RowKey, record store.Record) error {
	values, err := h.Rows(ctx, key)
	return cmp.Or(err, record.UnmarshalVT(values[key]))
}

// Scan returns a partition's rows in r, in r's order.
func (h Reader) Scan(ctx context.Context, partition store.Partition, r store.RowRange) ([]*store.Entry, error) {
	pending, wider := h.pending(partition), r
	var added []*store.Entry
	for name, value := range pending {
		if len(value) == 0 && r.Holds(name) {
			wider.Limit++
		} else if r.Holds(name) {
			added = append(added, &store.Entry{Name: []byte(name), Value: value})
		}
	}
	entries, err := h.Store.ScanRows(ctx, partition, wider)
	if err != nil {
		return nil, fmt.Errorf("scan rows of channel %s: %w", h.View.ID.ID, err)
	}
	if pending == nil {
		return entries, nil
	}
	entries = append(slices.DeleteFunc(entries, func(e *store.Entry) bool {
		_, changed := pending[string(e.Name)]
		return changed
	}), added...)
	slices.SortFunc(entries, func(a, b *store.Entry) int { return slices.Compare(a.Name, b.Name) })
	if r.Descending {
		slices.Reverse(entries)
	}
	return entries[:min(len(entries), r.Limit)], nil
}

// numbered selects the rows named by a number from first through last.
func numbered(first, last uint64, limit int, descending bool) store.RowRange {
	return store.RowRange{From: store.Number(first), Before: store.Number(last + 1), Limit: limit, Descending: descending}
}

// eachNumbered visits a partition's rows named by a number from first through last.
func (h Reader) eachNumbered(ctx context.Context, partition store.Partition, first, last uint64, visit func([]*store.Entry) error) error {
	for {
		entries, err := h.Scan(ctx, partition, numbered(first, last, scanPage, false))
		if err = cmp.Or(err, visit(entries)); err != nil || len(entries) < scanPage {
			return err
		}
		first = store.NumberIn(entries[len(entries)-1].Name) + 1
	}
}

// PublicChannels returns the ids, in order, of up to limit public channels that follow
// after and whose name or id holds query, in either case.
func PublicChannels(ctx context.Context, from store.History, workspace, query, after string, limit int) (ids []string, err error) {
	query = strings.ToLower(query)
	for page, more := limit, true; more && len(ids) < limit; page = scanPage {
		entries, err := from.ScanRows(ctx, store.PublicChannels(workspace), store.RowRange{From: after + "\x00", Limit: page})
		if err != nil {
			return nil, fmt.Errorf("list public channels: %w", err)
		}
		for _, entry := range entries {
			if after = string(entry.Name); strings.Contains(strings.ToLower(after+string(entry.Value)), query) {
				ids = append(ids, after)
			}
		}
		more = len(entries) == page
	}
	return ids[:min(len(ids), limit)], nil
}
