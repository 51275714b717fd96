package parquetv1

import (
	"context"
	"errors"
	"io"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// reader finds one channel's events in one file, wherever its row groups come from.
type reader struct {
	key, channel string
	index        *index
	// group returns a row group. Those before end may be wanted next.
	group func(number, end int) (*group, error)
}

func damaged(key string, cause error) error {
	return protocol.Errorf(protocol.CodeColdDamaged, "the object %s is damaged: %v", key, cause)
}

// Missing returns the error of an object that is not there.
func Missing(key string) error {
	return protocol.Errorf(protocol.CodeColdDamaged, "the object %s is missing", key)
}

// Unavailable returns the error of an object storage that failed. The cause is for the
// log: a client is told only the key.
func Unavailable(key string, cause error) error {
	return errors.Join(protocol.Errorf(protocol.CodeColdUnavailable, "the object storage did not answer for the object %s", key), cause)
}

// fetch returns exactly the bytes asked for.
func fetch(ctx context.Context, objects objectstore.Store, key string, offset, length int64) ([]byte, error) {
	var content []byte
	body, err := objects.Read(ctx, key, offset, length)
	if err == nil {
		defer body.Close()
		content, err = fill(body, make([]byte, length))
	}
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		return nil, Missing(key)
	case err != nil:
		return nil, Unavailable(key, err)
	case int64(len(content)) < length:
		return nil, damaged(key, errors.New("it is cut short"))
	}
	return content, nil
}

// fill is [io.ReadFull], but tells an object that ends early from a connection that does.
func fill(from io.Reader, buffer []byte) ([]byte, error) {
	for filled := 0; filled < len(buffer); {
		n, err := from.Read(buffer[filled:])
		if filled += n; errors.Is(err, io.EOF) {
			return buffer[:filled], nil
		} else if err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// inOrderOf returns the ith of first to end, counting from the end for a range that descends.
func inOrderOf(r *store.Range, first, end, i int) int {
	if r.Descending {
		return end - 1 - i
	}
	return first + i
}

func (f reader) events(r store.Range) (events []*store.Event, _ error) {
	first, end := f.index.between(f.channel, r.From, r.Through)
	for i := 0; i < end-first && !r.Done(); i++ {
		number := inOrderOf(&r, first, end, i)
		if r.MessagesOnly && f.index.Groups[number].Messages == 0 {
			continue
		}
		g, err := f.group(number, end)
		if err == nil {
			events, err = f.take(events, g, &r)
		}
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}

func (f reader) take(events []*store.Event, g *group, r *store.Range) ([]*store.Event, error) {
	first, end := g.between(f.channel, r.From, r.Through)
	for i := 0; i < end-first && !r.Done(); i++ {
		row := inOrderOf(r, first, end, i)
		if r.MessagesOnly && !g.isMessage(row) {
			continue
		}
		event, err := g.event(row)
		if err != nil {
			return nil, damaged(f.key, err)
		}
		if r.Take(event) {
			events = append(events, event)
		}
	}
	return events, nil
}

func (f reader) eventsAt(seqs []uint64) (events []*store.Event, err error) {
	var g *group
	for open := -1; len(seqs) > 0 && err == nil; seqs = seqs[1:] {
		number, end := f.index.between(f.channel, seqs[0], seqs[0])
		if number >= end {
			continue
		}
		if number != open {
			g, err = f.group(number, end)
		}
		if open = number; err == nil {
			events, err = f.take(events, g, &store.Range{From: seqs[0], Through: seqs[0], Limit: 1, MaxBytes: 1})
		}
	}
	return events, err
}

func (f reader) eventBy(ts int64) (*store.Event, error) {
	end := f.index.startingAfter(f.channel, func(p place) bool { return p.TS > ts })
	if end == 0 || f.index.Groups[end-1].Last.Channel < f.channel {
		return nil, nil
	}
	g, err := f.group(end-1, end)
	if err != nil {
		return nil, err
	}
	row := g.search(f.channel, func(row int) bool { return g.ts(row) > ts }) - 1
	if row < 0 || string(g.channel(row)) != f.channel {
		return nil, nil
	}
	event, err := g.event(row)
	if err != nil {
		return nil, damaged(f.key, err)
	}
	return event, nil
}
