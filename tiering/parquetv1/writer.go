package parquetv1

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	magic = "PAR1"
	// groupBytes is what a row group should come to when stored. A page of history lies in
	// one or two, so it reads about twice this at most.
	groupBytes = 104 << 10
	// A group is cut by the encoded size of its events, at what the group before suggests.
	// That is at most mostCompression times groupBytes.
	mostCompression = 5
	groupRows       = 8192
	// firstPageBytes only sizes buffers at first, since a column is written in one call.
	firstPageBytes = 1 << 10
)

var codec = &zstd.Codec{Level: zstd.SpeedDefault}

// Writer makes one file, in memory.
type Writer struct {
	out     bytes.Buffer
	parquet *parquet.GenericWriter[any]
	index   index
	spans   []Span
	digest  digest

	// The open row group: its entry, its values, and the encoded size that it has and may have.
	open         groupEntry
	cells        []cells
	bytes, limit int
}

// NewWriter starts a file of a workspace's events.
func NewWriter(workspace string) *Writer {
	w := &Writer{index: index{Version: Version, Workspace: workspace}, cells: make([]cells, len(columns)), limit: groupBytes, digest: newDigest()}
	sorting := parquet.SortingColumns(parquet.Ascending(columns[channelColumn].name), parquet.Ascending(columns[seqColumn].name))
	options := []parquet.WriterOption{
		schema, parquet.Compression(codec), parquet.DataPageVersion(2), parquet.DataPageStatistics(false),
		parquet.WriteBufferSize(0), parquet.PageBufferSize(firstPageBytes), parquet.SortingWriterConfig(sorting),
	}
	for i, path := range schema.Columns() {
		// Bounds help other readers only in the columns by which rows are sorted.
		if w.cells[i] = (cells{column: i, blank: blankRows()[i]}); i > tsColumn {
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	w.parquet = parquet.NewGenericWriter[any](&w.out, options...)
	return w
}

// Size returns the bytes of the row groups that are finished.
func (w *Writer) Size() int { return w.out.Len() }

// Empty reports whether no event has been added.
func (w *Writer) Empty() bool { return len(w.spans) == 0 }

// Add appends a channel's events. Channels come in byte order, and a channel's seqs ascend.
func (w *Writer) Add(channelID string, events []*store.Event) error {
	for _, event := range events {
		if err := w.note(channelID, event); err != nil {
			return err
		}
		addBytes(&w.cells[channelColumn], channelID, 0, 0)
		for i := channelColumn + 1; i < len(columns); i++ {
			if err := columns[i].put(&w.cells[i], event); err != nil {
				return fmt.Errorf("write seq %d of channel %s: %w", event.Seq, channelID, err)
			}
		}
		if w.bytes += w.digest.add(channelID, event); w.bytes >= w.limit || w.open.Rows == groupRows {
			if err := w.endGroup(); err != nil {
				return err
			}
		}
	}
	return nil
}

// note counts an event in the manifest and the index.
func (w *Writer) note(channelID string, event *store.Event) error {
	if w.Empty() || w.spans[len(w.spans)-1].ChannelID < channelID {
		w.spans = append(w.spans, Span{ChannelID: channelID, FirstSeq: event.Seq, FirstTS: protocol.TS(event.Ts)})
	}
	span := &w.spans[len(w.spans)-1]
	if span.ChannelID != channelID || (span.Events > 0 && event.Seq <= span.LastSeq) {
		return fmt.Errorf("seq %d of channel %s is out of order", event.Seq, channelID)
	}
	span.LastSeq, span.LastTS = event.Seq, protocol.TS(event.Ts)
	if span.Events++; event.IsPost() {
		span.Messages++
	}
	if w.open.Last = (place{channelID, event.Seq, event.Ts}); w.open.Rows == 0 {
		w.open.First = w.open.Last
	}
	if w.open.Rows++; event.IsMessage() {
		w.open.Messages++
	}
	return nil
}

func (w *Writer) endGroup() (err error) {
	if w.open.Rows == 0 {
		return nil
	}
	w.open.Offset = int64(max(w.out.Len(), len(magic)))
	for i, column := range w.parquet.ColumnWriters() {
		_, writeErr := column.WriteRowValues(w.cells[i].take()) // in one call, so as one page
		err = cmp.Or(err, writeErr)
	}
	if err = cmp.Or(err, w.parquet.Flush()); err != nil {
		return fmt.Errorf("write a row group: %w", err)
	}
	stored := w.out.Bytes()[w.open.Offset:]
	w.open.Size, w.open.Hash = int64(len(stored)), checksum(xxhash.Sum64(stored))
	w.limit = int(min(int64(w.bytes)*groupBytes/w.open.Size, mostCompression*groupBytes))
	w.index.Groups, w.open, w.bytes = append(w.index.Groups, w.open), groupEntry{}, 0
	return nil
}

// Written is a finished file that has yet to be stored.
type Written struct {
	Content  []byte
	File     *store.ColdFile
	Manifest Manifest
	digest   uint64
}

// Close finishes a file that is not empty. Its key ends in id, which no other file may have.
func (w *Writer) Close(id string) (*Written, error) {
	if err := w.endGroup(); err != nil {
		return nil, err
	}
	encoded, err := protocol.Marshal(w.index)
	if err == nil {
		w.parquet.SetKeyValueMetadata(indexKey, string(encoded))
		err = w.parquet.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("write a footer: %w", err)
	}
	content := w.out.Bytes()
	sum := sha256.Sum256(content)
	m := Manifest{Version: Version, Workspace: w.index.Workspace, Size: int64(len(content)), SHA256: hex.EncodeToString(sum[:]), FirstTS: w.spans[0].FirstTS, Channels: w.spans}
	for _, span := range w.spans {
		m.Events, m.Messages = m.Events+span.Events, m.Messages+span.Messages
		m.FirstTS, m.LastTS = min(m.FirstTS, span.FirstTS), max(m.LastTS, span.LastTS)
	}
	m.Key = keyOf(&m, id)
	offset := bytes.LastIndex(content, encoded)
	file := &store.ColdFile{Key: m.Key, Size: m.Size, FooterOffset: int64(offset), FooterHash: xxhash.Sum64(content[offset:])}
	return &Written{Content: content, File: file, Manifest: m, digest: w.digest.hash.Sum64()}, nil
}

// digest sums events as the hot store encodes them, so it differs if a file loses any field.
type digest struct {
	hash    *xxhash.Digest
	encoded []byte
}

func newDigest() digest { return digest{hash: xxhash.New()} }

// add returns the event's encoded size.
func (d *digest) add(channelID string, event *store.Event) int {
	size := event.SizeVT()
	d.encoded = append(append(d.encoded[:0], make([]byte, size)...), channelID...)
	_, _ = event.MarshalToSizedBufferVT(d.encoded[:size]) // it fails only if the buffer is too small
	_, _ = d.hash.Write(d.encoded)
	return size
}
