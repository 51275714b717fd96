package bleveindex

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"
	"unsafe"

	bleve "github.com/blevesearch/bleve_index_api"
	segment "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// A document has two fields. Its id is the ts and a digest of the channel: new ids
// sort last, which spares old segments a lookup. Its body indexes the entries below,
// with no positions or counts, and stores the whole [index.Document].
const (
	idField   = "_id"
	bodyField = "body"
	tsBytes   = 8
)

// Entries that are not a term of the text start with a byte that no term has.
func tagEntry(tag string) string               { return " " + tag }
func channelEntry(workspace, id string) string { return "\t" + workspace + "\x00" + id }

// workspaceEntry is on every document but tombstones.
func workspaceEntry(workspace string) string { return "\n" + workspace }

// expiryEntry is shared by the documents that expire within about a minute, and sorts by time.
func expiryEntry(expires protocol.TS) string {
	const minuteBits = 26
	return string(binary.BigEndian.AppendUint64([]byte{'\r'}, uint64(expires)>>minuteBits))
}

func idOf(key index.Key) string {
	digest := sha256.Sum256([]byte(channelEntry(key.Workspace, key.Channel)))
	var id [tsBytes + 10]byte
	binary.BigEndian.PutUint64(id[:], uint64(key.TS))
	copy(id[tsBytes:], digest[:])
	return string(id[:])
}

func tsOf(id []byte) protocol.TS { return protocol.TS(binary.BigEndian.Uint64(id)) }

func encode(d *index.Document) []byte {
	b := make([]byte, 0, 16+len(d.Channel)+len(d.Tags)+len(d.Terms))
	for _, number := range [...]uint64{d.Version, d.Seq, uint64(d.Expires), uint64(len(d.Channel)), uint64(len(d.Tags))} {
		b = binary.AppendUvarint(b, number)
	}
	return append(append(append(b, d.Channel...), d.Tags...), d.Terms...)
}

var errDamaged = errors.New("the search index is damaged")

// reader loads documents with no allocation. Each is good until the next is loaded.
type reader struct {
	doc    index.Document
	stored []byte
	visit  segment.StoredFieldValueVisitor
}

func newReader() *reader {
	r := &reader{}
	r.visit = func(field string, _ byte, value []byte, _ []uint64) bool {
		if field == idField {
			r.doc.TS = tsOf(value)
		} else {
			r.stored = append(r.stored[:0], value...)
		}
		return true
	}
	return r
}

// load fills in all but Workspace and Deleted.
func (r *reader) load(s segment.Segment, number uint32) (*index.Document, error) {
	if err := s.VisitStoredFields(uint64(number), r.visit); err != nil {
		return nil, err
	}
	var expires, channel, tags uint64
	b := r.stored
	for _, into := range [...]*uint64{&r.doc.Version, &r.doc.Seq, &expires, &channel, &tags} {
		value, size := binary.Uvarint(b)
		if size <= 0 {
			return nil, errDamaged
		}
		*into, b = value, b[size:]
	}
	r.doc.Expires = protocol.TS(expires)
	rest := unsafe.String(unsafe.SliceData(b), len(b))
	r.doc.Channel, r.doc.Tags, r.doc.Terms = rest[:channel], index.Terms(rest[channel:channel+tags]), index.Terms(rest[channel+tags:])
	return &r.doc, nil
}

// present is every entry's frequency. Bleve only reads it.
var present = &bleve.TokenFreq{}

// document gives Bleve entries that are ready-made, so that it analyses nothing.
type document struct {
	id           string
	idPart, body field
}

func newDocument(id string, d *index.Document) *document {
	entries := make(bleve.TokenFrequencies, min(strings.Count(string(d.Terms), " "), 256)+8)
	entries[channelEntry(d.Workspace, d.Channel)] = present
	if d.Expires != 0 {
		entries[expiryEntry(d.Expires)] = present
	}
	if !d.Deleted {
		entries[workspaceEntry(d.Workspace)] = present
		for term := range strings.FieldsSeq(string(d.Terms)) {
			entries[term] = present
		}
		for tag := range strings.FieldsSeq(string(d.Tags)) {
			entries[tagEntry(tag)] = present
		}
	}
	return &document{id, field{idField, []byte(id), bleve.TokenFrequencies{id: present}}, field{bodyField, encode(d), entries}}
}

func (d *document) VisitFields(visit bleve.FieldVisitor) {
	visit(&d.idPart)
	visit(&d.body)
}

func (d *document) ID() string                               { return d.id }
func (d *document) Size() int                                { return len(d.body.value) }
func (*document) VisitComposite(bleve.CompositeFieldVisitor) {}
func (*document) HasComposite() bool                         { return false }
func (*document) NumPlainTextBytes() uint64                  { return 0 }
func (*document) AddIDField()                                {}
func (*document) StoredFieldsBytes() uint64                  { return 0 }
func (*document) Indexed() bool                              { return true }

type field struct {
	name    string
	value   []byte
	entries bleve.TokenFrequencies
}

func (f *field) Name() string                                     { return f.name }
func (f *field) Value() []byte                                    { return f.value }
func (f *field) AnalyzedTokenFrequencies() bleve.TokenFrequencies { return f.entries }
func (*field) AnalyzedLength() int                                { return 1 }
func (*field) ArrayPositions() []uint64                           { return nil }
func (*field) EncodedFieldType() byte                             { return 't' }
func (*field) Analyze()                                           {}
func (*field) NumPlainTextBytes() uint64                          { return 0 }
func (*field) Options() bleve.FieldIndexingOptions {
	return bleve.IndexField | bleve.StoreField | bleve.SkipFreqNorm
}
