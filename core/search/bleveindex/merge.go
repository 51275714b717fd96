package bleveindex

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	segment "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/dunlin-im/dunlin/internal/turns"
)

// smallestTier is the messages in a segment of the lowest tier of merging. With Scorch's
// own, an index of under 20,000 is merged whole after nearly every batch.
const smallestTier = 100

func init() { scorch.RegisterSegmentPlugin(yieldingSegments{new(zap.ZapPlugin)}, true) }

// yieldingSegments are Scorch's own, but their merges take turns with chat.
type yieldingSegments struct{ scorch.SegmentPlugin }

func (y yieldingSegments) MergeUsing(segments []segment.Segment, drops []*roaring.Bitmap, path string,
	closed chan struct{}, stats segment.StatsReporter, config map[string]any,
) ([][]uint64, uint64, error) {
	return y.SegmentPlugin.MergeUsing(segments, drops, path, closed, &mergeProgress{stats, turns.Start()}, config)
}

type mergeProgress struct {
	stats segment.StatsReporter
	turn  turns.Turn
}

func (m *mergeProgress) ReportBytesWritten(n uint64) {
	m.stats.ReportBytesWritten(n)
	m.turn.PassInBackground()
}
