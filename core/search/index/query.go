package index

import (
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// Query is one of the types in this file. Matches defines what each means.
type Query interface {
	Matches(d *Document) bool
}

// Phrase matches one or more terms at consecutive positions.
type Phrase Terms

// Prefix matches any term that starts with it, however many there are.
type Prefix string

// Tag matches one tag.
type Tag string

// Channels matches, in each channel, the messages after a seq, which is mostly zero.
// It may name tens of thousands of channels, or none.
type Channels map[string]uint64

// Between matches a ts from From and before Before.
type Between struct{ From, Before protocol.TS }

// Expired matches a document whose Expires is set, and no later than it.
type Expired protocol.TS

// All matches if each query does, or there are none.
type All []Query

// Any matches if some query does.
type Any []Query

// Not matches if its query does not.
type Not struct{ Query Query }

// Matches implements [Query].
func (q Phrase) Matches(d *Document) bool { return strings.Contains(string(d.Terms), string(q)) }

// Matches implements [Query].
func (q Prefix) Matches(d *Document) bool { return strings.Contains(string(d.Terms), " "+string(q)) }

// Matches implements [Query].
func (q Tag) Matches(d *Document) bool { return strings.Contains(string(d.Tags), " "+string(q)+" ") }

// Matches implements [Query].
func (q Channels) Matches(d *Document) bool {
	after, found := q[d.Channel]
	return found && d.Seq > after
}

// Matches implements [Query].
func (q Between) Matches(d *Document) bool { return d.TS >= q.From && d.TS < q.Before }

// Matches implements [Query].
func (q Expired) Matches(d *Document) bool { return d.Expires != 0 && d.Expires <= protocol.TS(q) }

// Matches implements [Query].
func (q All) Matches(d *Document) bool {
	return !slices.ContainsFunc(q, func(each Query) bool { return !each.Matches(d) })
}

// Matches implements [Query].
func (q Any) Matches(d *Document) bool {
	return slices.ContainsFunc(q, func(each Query) bool { return each.Matches(d) })
}

// Matches implements [Query].
func (q Not) Matches(d *Document) bool { return !q.Query.Matches(d) }
