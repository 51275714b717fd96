package query

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/dunlin-im/dunlin/core/search/analysis"
	"github.com/dunlin-im/dunlin/protocol"
)

// Highlights returns where text has the query's words and phrases: in order, apart
// from each other, and no more than [protocol.MaxHighlights].
func (q *Query) Highlights(text string) []protocol.Highlight {
	tokens := analysis.Searchable(text)
	terms := termsOf(tokens)
	// ends holds, for each byte at which something was found, the furthest end.
	ends := map[int]int{}
	for _, r := range q.wanted {
		for first := range max(0, len(terms)-len(r.terms)+1) {
			last := first + len(r.terms) - 1
			if r.prefix && strings.HasPrefix(terms[first], r.terms[0]) || slices.Equal(terms[first:last+1], r.terms) {
				ends[tokens[first].Start] = max(ends[tokens[first].Start], tokens[last].End)
			}
		}
	}
	found := make([]protocol.Highlight, 0, len(ends))
	for start, end := range ends {
		found = append(found, protocol.Highlight{Start: start, End: end})
	}
	slices.SortFunc(found, func(a, b protocol.Highlight) int { return cmp.Compare(a.Start, b.Start) })

	var merged []protocol.Highlight
	for _, h := range found {
		if last := len(merged) - 1; last >= 0 && h.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, h.End)
		} else if len(merged) < protocol.MaxHighlights {
			merged = append(merged, h)
		}
	}
	toUTF16(text, merged)
	return merged
}

// toUTF16 changes the unit of rising offsets from bytes.
func toUTF16(text string, highlights []protocol.Highlight) {
	bytes, units := 0, 0
	for i := range highlights {
		for _, offset := range []*int{&highlights[i].Start, &highlights[i].End} {
			for _, r := range text[bytes:*offset] {
				units += utf16.RuneLen(r)
			}
			bytes, *offset = *offset, units
		}
	}
}
