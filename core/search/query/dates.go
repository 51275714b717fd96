package query

import (
	"cmp"
	"math"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

// during returns the filter for a day, month or year, or nil if value is none of
// those. Neither "before:" nor "after:" includes it.
func during(label, value string, now time.Time) index.Query {
	span, ok := dates.Period(value, now)
	switch {
	case !ok:
		return nil
	case label == "before:":
		return index.Between{Before: span.First}
	case label == "after:":
		return index.Between{From: span.Last + 1, Before: math.MaxInt64}
	default:
		return index.Between{From: span.First, Before: span.Last + 1}
	}
}

// Range returns the filter for a request's date_range.
func Range(r protocol.DateRange, now time.Time) (index.Query, error) {
	from, fromErr := dates.Parse("date_range.from", cmp.Or(r.From, "0.000000"), now)
	to, toErr := dates.Parse("date_range.to", cmp.Or(r.To, "9999"), now)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if from.First > to.Last {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "date_range.from is later than date_range.to")
	}
	return index.Between{From: from.First, Before: to.Last + 1}, nil
}
