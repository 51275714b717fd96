// Package index is what search needs of an engine. Engines are leaf packages that
// pass the contract in searchtest.
//
// Invariant: an engine has no rule of its own. It is given terms, never text, and a
// typed query, never syntax; and a hit's rank depends on nothing but its document.
// So every engine gives the same hits in the same order, pages stay put while the
// index grows, and the answers of several regions merge.
package index

import (
	"context"
	"errors"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// ErrNoGeneration means that a generation was never created, was replaced, or is lost.
var ErrNoGeneration = errors.New("the search index has no such generation")

// Engine holds one region's index. Its methods may be called at once, by several
// processes, and again after any error.
type Engine interface {
	// Generations returns what exists now, never a cached answer: a writer relies on
	// seeing every Create that returned before its call.
	Generations(ctx context.Context) (Generations, error)
	// Create makes an empty generation, unless it exists.
	Create(ctx context.Context, g Generation) error
	// Promote points searches at g in one step, and then deletes every lower generation.
	Promote(ctx context.Context, g Generation) error
	// Write stores each document, unless g has, or docs holds, one with the same key
	// and at least its version. It returns nil once all are durable. Searches see
	// them within half a second.
	Write(ctx context.Context, g Generation, docs []Document) error
	// Drop durably removes the documents in the spans, tombstones too, that any
	// earlier Write stored. It leaves no record: a later Write there is stored.
	Drop(ctx context.Context, g Generation, spans []Span) error
	// Expire removes the documents that match [Expired] at now. It is called often, and
	// may leave some for a later call.
	Expire(ctx context.Context, g Generation, now protocol.TS) error
	// Search reads the live generation.
	Search(ctx context.Context, r *Request) (*Result, error)
}

// Compacter is an engine that can be made to rid its files of what was deleted or replaced.
// Any other does so in its own time.
type Compacter interface {
	Compact(ctx context.Context, g Generation) error
}

// Generation numbers one whole index. A rebuild fills a higher one. Every method
// but Generations and Create returns [ErrNoGeneration] if its own does not exist.
type Generation uint64

// Generations is what an engine holds.
type Generations struct {
	// All is in rising order.
	All []Generation
	// Live is the one that searches read, or zero.
	Live Generation
}

// Key names a message. No field of it ever changes.
type Key struct {
	Workspace string
	Channel   string
	Seq       uint64
	TS        protocol.TS
}

// Period names the month of the message. An engine whose indices roll over keeps a
// document in its period's index, where every later version finds it.
func (k Key) Period() string { return k.TS.Time().UTC().Format("2006.01") }

// Document is one version of a message.
type Document struct {
	Key
	// Version is the seq of the event that made the message so.
	Version uint64
	// Deleted marks a tombstone, which has no terms or tags and matches no query. It is
	// stored like any document, so that an earlier version stays out however late it comes.
	Deleted bool
	// Expires is when the message disappears, or zero.
	Expires protocol.TS
	// Terms is the text, one term a position.
	Terms Terms
	// Tags is facts about the message, in no order.
	Tags Terms
}

// Span is a channel's messages up to and including a seq.
type Span struct {
	Workspace string
	Channel   string
	Through   uint64
}

// Terms is a list of terms, with one space between them and one at each end. A term
// is under 255 bytes and has no white space, so splitting at spaces is all the
// analysis that an engine does.
type Terms string

// Join returns a list of terms.
func Join(terms ...string) Terms { return Terms(" " + strings.Join(terms, " ") + " ") }

// Split returns each term.
func (t Terms) Split() []string { return strings.Fields(string(t)) }
