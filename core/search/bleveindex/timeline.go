package bleveindex

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// blockDocuments is how many consecutive documents make a block. Documents that are
// stored together were mostly sent together, so a search can pass over whole blocks.
const blockDocuments = 128

// timeline remembers the times that the blocks of each segment span, once a search has
// asked. Segments never change, and it holds 16 bytes for each block of the current ones.
type timeline struct {
	mu       sync.Mutex
	segments map[uint64][]blockTimes
}

// blockTimes is unknown while newest is zero.
type blockTimes struct{ oldest, newest atomic.Int64 }

// of returns the blocks of each of a snapshot's segments, and forgets other segments.
func (t *timeline) of(segments []*scorch.SegmentSnapshot) map[uint64][]blockTimes {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := make(map[uint64][]blockTimes, len(segments))
	for _, s := range segments {
		if current[s.Id()] = t.segments[s.Id()]; current[s.Id()] == nil {
			current[s.Id()] = make([]blockTimes, s.Segment().Count()/blockDocuments+1)
		}
	}
	t.segments = current
	return current
}

func (b *blockTimes) span(s *scorch.SegmentSnapshot, block uint32) (oldest, newest protocol.TS, err error) {
	if known := b.newest.Load(); known != 0 {
		return protocol.TS(b.oldest.Load()), protocol.TS(known), nil
	}
	oldest = math.MaxInt64
	first := uint64(block) * blockDocuments
	for number := first; number < min(first+blockDocuments, s.Segment().Count()); number++ {
		id, err := s.DocID(number)
		if err != nil {
			return 0, 0, err
		}
		oldest, newest = min(oldest, tsOf(id)), max(newest, tsOf(id))
	}
	b.oldest.Store(int64(oldest))
	b.newest.Store(int64(newest))
	return oldest, newest, nil
}

// inBlocks bounds a range of times by the blocks that lie within it, and that reach it.
func (p *postings) inBlocks(among *roaring.Bitmap, q index.Between) bounds {
	inside, reaching := roaring.New(), roaring.New()
	for numbers := among.Iterator(); numbers.HasNext() && p.err == nil; {
		block := numbers.Next() / blockDocuments
		first := uint64(block) * blockDocuments
		oldest, newest, err := p.times[block].span(p.segment, block)
		if p.err = err; oldest < q.Before && newest >= q.From {
			reaching.AddRange(first, first+blockDocuments)
		}
		if oldest >= q.From && newest < q.Before {
			inside.AddRange(first, first+blockDocuments)
		}
		numbers.AdvanceIfNeeded((block + 1) * blockDocuments)
	}
	return bounds{roaring.And(among, inside), roaring.And(among, reaching)}
}
