package parquetv1

import (
	"errors"
	"fmt"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// group is a row group, decoded into columns. An event is made only when it is asked for.
type group struct {
	rows   int
	chunks []chunk
}

// openGroup checks and decodes the bytes that an entry of the index names.
func openGroup(entry *groupEntry, stored []byte) (*group, error) {
	if checksum(xxhash.Sum64(stored)) != entry.Hash {
		return nil, fmt.Errorf("the row group at byte %d does not match its checksum", entry.Offset)
	}
	g, left := &group{rows: entry.Rows, chunks: make([]chunk, len(columns))}, pages(stored)
	for i, c := range columns {
		var err error
		if g.chunks[i], err = left.nextChunk(c.node, g.rows); err != nil {
			return nil, fmt.Errorf("column %s of the row group at byte %d: %w", c.name, entry.Offset, err)
		}
	}
	if len(left) > 0 {
		return nil, errors.New("a row group has more columns than the format")
	}
	return g, nil
}

func (g *group) size() (bytes int) {
	const perChunk = 128
	for i := range g.chunks {
		bytes += perChunk + g.chunks[i].size()
	}
	return bytes
}

func (g *group) channel(row int) []byte { return g.chunks[channelColumn].bytesAt(row) }
func (g *group) seq(row int) uint64     { return uint64(g.chunks[seqColumn].numbers[row]) }
func (g *group) ts(row int) int64       { return g.chunks[tsColumn].numbers[row] }

func (g *group) isMessage(row int) bool {
	return typesByName[string(g.chunks[typeColumn].bytesAt(row))] == store.EventType_MESSAGE
}

// search returns the first row that is of a later channel, or of this one and reached.
func (g *group) search(channel string, reached func(row int) bool) int {
	return sort.Search(g.rows, func(row int) bool {
		return string(g.channel(row)) > channel || (string(g.channel(row)) == channel && reached(row))
	})
}

// between returns the rows first to end, which have a channel's seqs from to through.
func (g *group) between(channel string, from, through uint64) (first, end int) {
	return g.search(channel, func(row int) bool { return g.seq(row) >= from }), g.search(channel, func(row int) bool { return g.seq(row) > through })
}

func (g *group) event(row int) (*store.Event, error) {
	event := new(store.Event)
	return event, g.fill(event, row)
}

// fill sets the fields of an empty event.
func (g *group) fill(event *store.Event, row int) error {
	for i := channelColumn + 1; i < len(columns); i++ {
		c := &g.chunks[i]
		if first, end := c.valuesOf(row); !c.empty && first < end {
			if err := columns[i].get(c, first, end, event); err != nil {
				return fmt.Errorf("column %s: %w", columns[i].name, err)
			}
		}
	}
	return nil
}
