package parquetv1

import (
	"bytes"
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// Whole is a file in memory, for one goroutine that reads all of it.
type Whole struct {
	File    *store.ColdFile
	content []byte
	index   *index
	// last is the row group last decoded, and number its number.
	last   *group
	number int
}

// Load fetches one of a workspace's files in one read.
func Load(ctx context.Context, objects objectstore.Store, workspace string, file *store.ColdFile) (*Whole, error) {
	content, err := fetch(ctx, objects, file.Key, 0, file.Size)
	if err != nil {
		return nil, err
	}
	x, err := openIndex(file, workspace, content[file.FooterOffset:])
	if err != nil {
		return nil, damaged(file.Key, err)
	}
	return &Whole{File: file, content: content, index: x}, nil
}

func (w *Whole) group(number, _ int) (_ *group, err error) {
	if w.last == nil || w.number != number {
		entry := &w.index.Groups[number]
		if w.last, err = openGroup(entry, w.content[entry.Offset:][:entry.Size]); err != nil {
			return nil, damaged(w.File.Key, err)
		}
		w.number = number
	}
	return w.last, nil
}

// eachRow visits the file's rows in order.
func (w *Whole) eachRow(visit func(g *group, row int) error) error {
	for number := range w.index.Groups {
		g, err := w.group(number, 0)
		for row := 0; err == nil && row < g.rows; row++ {
			err = visit(g, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Spans returns each channel's first and last seq in the file, in order.
func (w *Whole) Spans() (spans []Span, _ error) {
	err := w.eachRow(func(g *group, row int) error {
		if len(spans) == 0 || spans[len(spans)-1].ChannelID != string(g.channel(row)) {
			spans = append(spans, Span{ChannelID: string(g.channel(row)), FirstSeq: g.seq(row)})
		}
		spans[len(spans)-1].LastSeq = g.seq(row)
		return nil
	})
	return spans, err
}

// Wholes is a [store.Archive] of files that have been loaded, by key.
type Wholes map[string]*Whole

// ErrNotLoaded is the error of [Wholes] for any other file.
var ErrNotLoaded = errors.New("the file is not among those loaded")

func readWhole[T any](files Wholes, id store.ChannelID, file *store.ColdFile, read func(reader) (T, error)) (none T, _ error) {
	w := files[file.GetKey()]
	if w == nil {
		return none, ErrNotLoaded
	}
	return read(reader{key: file.Key, channel: id.ID, index: w.index, group: w.group})
}

// ColdEvents implements [store.Archive].
func (w Wholes) ColdEvents(_ context.Context, id store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	return readWhole(w, id, file, func(f reader) ([]*store.Event, error) { return f.events(r) })
}

// ColdEventsAt implements [store.Archive].
func (w Wholes) ColdEventsAt(_ context.Context, id store.ChannelID, file *store.ColdFile, seqs []uint64) ([]*store.Event, error) {
	return readWhole(w, id, file, func(f reader) ([]*store.Event, error) { return f.eventsAt(seqs) })
}

// ColdEventBy implements [store.Archive].
func (w Wholes) ColdEventBy(_ context.Context, id store.ChannelID, file *store.ColdFile, ts int64) (*store.Event, error) {
	return readWhole(w, id, file, func(f reader) (*store.Event, error) { return f.eventBy(ts) })
}

// Store puts the file and its manifest, and returns nil once it has read the file back and
// found in it every event as it was added.
func (w *Written) Store(ctx context.Context, objects objectstore.Store) error {
	manifest, err := protocol.Marshal(w.Manifest)
	if err != nil {
		return err
	}
	if _, err = objects.Put(ctx, w.File.Key, bytes.NewReader(w.Content)); err == nil {
		_, err = objects.Put(ctx, ManifestKey(w.File.Key), bytes.NewReader(manifest))
	}
	if errors.Is(err, objectstore.ErrFull) {
		return errors.Join(protocol.Errorf(protocol.CodeStorageFull, "the object storage has no room for the object %s", w.File.Key), err)
	} else if err != nil {
		return Unavailable(w.File.Key, err)
	}
	stored, err := Load(ctx, objects, w.Manifest.Workspace, w.File)
	if err != nil {
		return err
	}
	found, event := newDigest(), new(store.Event)
	var channel string
	err = stored.eachRow(func(g *group, row int) error {
		if channel != string(g.channel(row)) {
			channel = string(g.channel(row))
		}
		*event = store.Event{}
		err := g.fill(event, row)
		found.add(channel, event)
		return err
	})
	if err == nil && (found.hash.Sum64() != w.digest || !bytes.Equal(stored.content, w.Content)) {
		err = damaged(w.File.Key, errors.New("it does not read back as it was written"))
	}
	return err
}
