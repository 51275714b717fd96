package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Stays returns a user's times as a member of one channel. One that has not ended has no LeftTs.
type Stays func(user string) []*store.Stay

// Span is the times from From through Through.
type Span struct{ From, Through int64 }

// Holds reports whether ts lies in the span.
func (s Span) Holds(ts int64) bool { return ts >= s.From && ts <= s.Through }

// Overlaps reports whether some time lies in both spans.
func (s Span) Overlaps(other Span) bool { return s.From <= other.Through && other.From <= s.Through }

// Coverage is a scope as it bears on one channel.
type Coverage struct {
	// Dates are the scope's own. Within them, it covers all that Users did.
	Dates Span
	Users map[string]bool
	// Spans are the times in which it covers every event. They may overlap.
	Spans []Span
}

// CoverageOf returns what a scope covers of a channel.
func CoverageOf(scope *protocol.Scope, channelID string, stays Stays) Coverage {
	c := Coverage{Dates: Span{int64(scope.From), cmp.Or(int64(scope.To), math.MaxInt64)}}
	if scope.All || slices.Contains(scope.Channels, channelID) {
		c.Spans = []Span{c.Dates}
		return c
	}
	c.Users = make(map[string]bool, len(scope.Users))
	for _, user := range scope.Users {
		c.Users[user] = true
		for _, stay := range stays(user) {
			span := Span{max(c.Dates.From, stay.JoinedTs), min(c.Dates.Through, cmp.Or(stay.LeftTs, math.MaxInt64))}
			if span.From <= span.Through {
				c.Spans = append(c.Spans, span)
			}
		}
	}
	return c
}

// Covers reports whether an event is in the scope, by its own time or by its message's.
func (c *Coverage) Covers(event *store.Event) bool {
	for _, ts := range [...]int64{event.Ts, event.TargetTs, event.OriginalTs} {
		if ts == 0 || !c.Dates.Holds(ts) {
			continue
		}
		if c.Users[event.UserId] || c.Users[event.ActorId] || slices.ContainsFunc(c.Spans, func(s Span) bool { return s.Holds(ts) }) {
			return true
		}
	}
	return false
}
