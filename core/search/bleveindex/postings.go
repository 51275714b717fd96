package bleveindex

import (
	"cmp"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"
	segment "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// documentsPerLookup is how many documents can be checked for the cost of looking
	// up one entry.
	documentsPerLookup = 4
	// Once one document in denseShare has a prefix, a search finds its fill sooner by
	// checking documents than by looking up the prefix's other terms.
	denseShare = 8
)

// postings answers which of a segment's documents have an entry.
type postings struct {
	segment    *scorch.SegmentSnapshot
	dictionary segment.TermDictionary
	// err is the first failure. Answers after it mean nothing.
	err error
}

func newPostings(s *scorch.SegmentSnapshot) (*postings, error) {
	dictionary, err := s.Segment().Dictionary(bodyField)
	return &postings{segment: s, dictionary: dictionary}, err
}

// of returns the documents with an entry. The bitmap lies in the segment's file, so it
// is never changed.
func (p *postings) of(entry string) *roaring.Bitmap {
	list, err := p.dictionary.PostingsList([]byte(entry), nil, nil)
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return roaring.New()
	}
	iterator := list.Iterator(false, false, false, nil).(segment.OptimizablePostingsIterator)
	if only, single := iterator.DocNum1Hit(); single {
		return roaring.BitmapOf(uint32(only))
	}
	if numbers := iterator.ActualBitmap(); numbers != nil {
		return numbers
	}
	return roaring.New()
}

// alive leaves out the documents that were replaced or dropped.
func (p *postings) alive(numbers *roaring.Bitmap) *roaring.Bitmap {
	if deleted := p.segment.Deleted(); deleted != nil {
		return roaring.AndNot(numbers, deleted)
	}
	return numbers
}

// narrow returns those of among that may match q. exact says that all of them do.
func (p *postings) narrow(among *roaring.Bitmap, workspace string, q index.Query) (maybe *roaring.Bitmap, exact bool) {
	if among.IsEmpty() {
		return among, true
	}
	switch q := q.(type) {
	case index.Tag:
		return roaring.And(among, p.of(tagEntry(string(q)))), true
	case index.Phrase:
		terms := index.Terms(q).Split()
		for _, term := range terms {
			if among = roaring.And(among, p.of(term)); among.IsEmpty() {
				break
			}
		}
		return among, len(terms) == 1
	case index.Prefix:
		return p.withPrefix(among, string(q))
	case index.Channels:
		return p.inChannels(among, workspace, q)
	case index.Expired:
		return roaring.And(among, p.expiring(q)), false
	case index.All:
		return p.withAll(among, workspace, q)
	case index.Any:
		maybe, exact = roaring.New(), true
		for _, each := range q {
			some, sure := p.narrow(among, workspace, each)
			maybe, exact = roaring.Or(maybe, some), exact && sure
		}
		return maybe, exact
	case index.Not:
		if excluded, sure := p.narrow(among, workspace, q.Query); sure || excluded.IsEmpty() {
			return roaring.AndNot(among, excluded), true
		}
	}
	return among, false
}

func (p *postings) withAll(among *roaring.Bitmap, workspace string, all index.All) (*roaring.Bitmap, bool) {
	// What takes many lookups goes last, when few documents may be left.
	lookups := func(q index.Query) int {
		switch q.(type) {
		case index.Phrase, index.Tag:
			return 0
		case index.All:
			return 1
		default:
			return 2
		}
	}
	all = slices.SortedStableFunc(slices.Values(all), func(a, b index.Query) int { return lookups(a) - lookups(b) })
	exact := true
	for _, each := range all {
		var sure bool
		among, sure = p.narrow(among, workspace, each)
		exact = exact && sure
	}
	return among, exact
}

// between yields the entries from one, up to but not including another.
func (p *postings) between(from, before string) iter.Seq[*bleve.DictEntry] {
	return func(yield func(*bleve.DictEntry) bool) {
		entries := p.dictionary.AutomatonIterator(nil, []byte(from), []byte(before))
		for {
			entry, err := entries.Next()
			if p.err = cmp.Or(p.err, err); entry == nil || !yield(entry) {
				return
			}
		}
	}
}

// expiring returns the documents that have expired, and some that soon will.
func (p *postings) expiring(now index.Expired) *roaring.Bitmap {
	var lists []*roaring.Bitmap
	for entry := range p.between(expiryEntry(0), expiryEntry(protocol.TS(now))+"\x00") {
		lists = append(lists, p.of(entry.Term))
	}
	return roaring.FastOr(lists...)
}

func (p *postings) withPrefix(among *roaring.Bitmap, prefix string) (*roaring.Bitmap, bool) {
	var lists []*roaring.Bitmap
	var documents uint64
	dense, affordable := p.segment.Count()/denseShare, among.GetCardinality()/documentsPerLookup
	// No UTF-8 has the byte 0xFF, so that bounds every term with the prefix.
	for entry := range p.between(prefix, prefix+"\xff") {
		if documents += entry.Count; documents > dense || uint64(len(lists)) > affordable {
			return among, false
		}
		lists = append(lists, p.of(entry.Term))
	}
	return roaring.And(among, roaring.FastOr(lists...)), true
}

func (p *postings) inChannels(among *roaring.Bitmap, workspace string, channels index.Channels) (*roaring.Bitmap, bool) {
	if uint64(len(channels))*documentsPerLookup > among.GetCardinality() {
		return among, false
	}
	exact := true
	lists := make([]*roaring.Bitmap, 0, len(channels))
	for id, after := range channels {
		if list := p.of(channelEntry(workspace, id)); !list.IsEmpty() {
			lists, exact = append(lists, list), exact && after == 0
		}
	}
	return roaring.And(among, roaring.FastOr(lists...)), exact
}
