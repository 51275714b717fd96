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
	denseShare = 16
)

// postings answers which of a segment's documents have an entry.
type postings struct {
	segment    *scorch.SegmentSnapshot
	dictionary segment.TermDictionary
	none       *roaring.Bitmap
	// times, in a search, are those of the segment's blocks.
	times []blockTimes
	// excluding counts the Nots around the query that is being narrowed.
	excluding int
	// err is the first failure. Answers after it mean nothing.
	err error
}

func newPostings(s *scorch.SegmentSnapshot) (*postings, error) {
	dictionary, err := s.Segment().Dictionary(bodyField)
	return &postings{segment: s, dictionary: dictionary, none: roaring.New()}, err
}

// of returns the documents with an entry. The bitmap lies in the segment's file, so it
// is never changed.
func (p *postings) of(entry string) *roaring.Bitmap {
	list, err := p.dictionary.PostingsList([]byte(entry), nil, nil)
	if p.err = cmp.Or(p.err, err); err != nil || list.Count() == 0 {
		return p.none
	}
	iterator := list.Iterator(false, false, false, nil).(segment.OptimizablePostingsIterator)
	if only, single := iterator.DocNum1Hit(); single {
		return roaring.BitmapOf(uint32(only))
	}
	return iterator.ActualBitmap()
}

// alive leaves out the documents that were replaced or dropped.
func (p *postings) alive(numbers *roaring.Bitmap) *roaring.Bitmap {
	if deleted := p.segment.Deleted(); deleted != nil {
		return roaring.AndNot(numbers, deleted)
	}
	return numbers
}

// bounds is what the bitmaps alone say of a query: sure lies within the matches, and
// they within maybe. Neither bitmap is ever changed, and they may be the same one.
type bounds struct{ sure, maybe *roaring.Bitmap }

func exactly(numbers *roaring.Bitmap) bounds { return bounds{numbers, numbers} }
func atMost(numbers *roaring.Bitmap) bounds  { return bounds{roaring.New(), numbers} }
func (b bounds) exact() bool                 { return b.sure == b.maybe }

// narrow bounds the documents among some that match q.
func (p *postings) narrow(among *roaring.Bitmap, workspace string, q index.Query) bounds {
	if among.IsEmpty() {
		return exactly(among)
	}
	switch q := q.(type) {
	case index.Tag:
		return exactly(roaring.And(among, p.of(tagEntry(string(q)))))
	case index.Phrase:
		terms := index.Terms(q).Split()
		for i := 0; i < len(terms) && !among.IsEmpty(); i++ {
			among = roaring.And(among, p.of(terms[i]))
		}
		if len(terms) == 1 {
			return exactly(among)
		}
	case index.Prefix:
		return p.withPrefix(among, string(q))
	case index.Channels:
		return p.inChannels(among, workspace, q)
	case index.Between:
		// A search passes over blocks outside its own window, and reads no more than it must.
		if p.excluding > 0 {
			return p.inBlocks(among, q)
		}
	case index.Expired:
		return atMost(roaring.And(among, p.expiring(q)))
	case index.All:
		return p.withAll(among, workspace, q)
	case index.Any:
		return p.withAny(among, workspace, q)
	case index.Not:
		p.excluding++
		excluded := p.narrow(among, workspace, q.Query)
		p.excluding--
		if excluded.maybe.IsEmpty() {
			return exactly(among)
		}
		return bounds{roaring.AndNot(among, excluded.maybe), roaring.AndNot(among, excluded.sure)}
	}
	return atMost(among)
}

func (p *postings) withAny(among *roaring.Bitmap, workspace string, choices index.Any) bounds {
	b := exactly(p.none)
	for i := 0; i < len(choices) && b.sure.GetCardinality() < among.GetCardinality(); i++ {
		if b.maybe.IsEmpty() {
			b = p.narrow(among, workspace, choices[i])
		} else if some := p.narrow(roaring.AndNot(among, b.sure), workspace, choices[i]); !some.maybe.IsEmpty() {
			b = bounds{roaring.Or(b.sure, some.sure), roaring.Or(b.maybe, some.maybe)}
		}
	}
	return b
}

func (p *postings) withAll(among *roaring.Bitmap, workspace string, all index.All) bounds {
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
	b := exactly(among)
	for _, each := range slices.SortedStableFunc(slices.Values(all), func(a, b index.Query) int { return lookups(a) - lookups(b) }) {
		next := p.narrow(b.maybe, workspace, each)
		if !b.exact() {
			next.sure = roaring.And(b.sure, next.sure)
		}
		b = next
	}
	return b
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

func (p *postings) withPrefix(among *roaring.Bitmap, prefix string) bounds {
	var lists []*roaring.Bitmap
	var documents uint64
	dense, affordable := p.segment.Count()/denseShare, among.GetCardinality()/documentsPerLookup
	// No UTF-8 has the byte 0xFF, so that bounds every term with the prefix.
	for entry := range p.between(prefix, prefix+"\xff") {
		if documents > dense || uint64(len(lists)) > affordable {
			return bounds{within(among, lists), among}
		}
		lists, documents = append(lists, p.of(entry.Term)), documents+entry.Count
	}
	return exactly(within(among, lists))
}

func (p *postings) inChannels(among *roaring.Bitmap, workspace string, channels index.Channels) bounds {
	affordable := int(among.GetCardinality() / documentsPerLookup)
	if b, ok := p.withoutOtherChannels(among, workspace, channels, min(affordable, len(channels))); ok {
		return b
	}
	if len(channels) > affordable {
		return atMost(among)
	}
	var whole, partly []*roaring.Bitmap
	for id, after := range channels {
		switch list := p.of(channelEntry(workspace, id)); {
		case list.IsEmpty():
		case after == 0:
			whole = append(whole, list)
		default:
			partly = append(partly, list)
		}
	}
	sure := within(among, whole)
	return bounds{sure, roaring.Or(sure, within(among, partly))}
}

// withoutOtherChannels is inChannels by way of the segment's own channels, which is
// quicker when they are fewer. It gives up after so many lookups.
func (p *postings) withoutOtherChannels(among *roaring.Bitmap, workspace string, channels index.Channels, lookups int) (bounds, bool) {
	var others, partly []*roaring.Bitmap
	prefix := channelEntry(workspace, "")
	for entry := range p.between(prefix, prefix+"\xff") {
		if lookups--; lookups < 0 {
			return bounds{}, false
		}
		if after, named := channels[entry.Term[len(prefix):]]; !named {
			others = append(others, p.of(entry.Term))
		} else if after > 0 {
			partly = append(partly, p.of(entry.Term))
		}
	}
	maybe := roaring.AndNot(among, roaring.FastOr(others...))
	return bounds{roaring.AndNot(maybe, roaring.FastOr(partly...)), maybe}, true
}

// within returns those of among that are in any of the lists.
func within(among *roaring.Bitmap, lists []*roaring.Bitmap) *roaring.Bitmap {
	return roaring.And(among, roaring.FastOr(lists...))
}
