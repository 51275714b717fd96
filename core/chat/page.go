package chat

import (
	"cmp"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// Page asks for part of a list.
type Page struct {
	// Cursor is the next_cursor of the page before, or empty.
	Cursor string
	// Limit is at most protocol.MaxPageItems; zero is the list's default.
	Limit int
}

func (p Page) limit(usual int) int { return cmp.Or(p.Limit, usual) }

// cursor is the sort key of a page's last item. It only positions a read that is
// authorized afresh, so it needs no signature.
type cursor struct {
	number uint64
	text   string
}

func (c cursor) more() protocol.Paging {
	plain := strconv.FormatUint(c.number, 10) + ":" + c.text
	return protocol.Paging{HasMore: true, NextCursor: base64.RawURLEncoding.EncodeToString([]byte(plain))}
}

// start returns the cursor that the page follows, which is zero for the first.
func (p Page) start() (cursor, error) {
	if p.Cursor == "" {
		return cursor{}, nil
	}
	plain, decodeErr := base64.RawURLEncoding.DecodeString(p.Cursor)
	digits, text, found := strings.Cut(string(plain), ":")
	number, parseErr := strconv.ParseUint(digits, 10, 64)
	c := cursor{number, text}
	if decodeErr != nil || parseErr != nil || !found || number > math.MaxInt64 || c == (cursor{}) || (text != "" && protocol.CheckID("cursor", text) != nil) {
		return cursor{}, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not the next_cursor of an earlier page")
	}
	return c, nil
}

// latestFirst sorts items in place by their activity, a time and then a name, and
// returns those that follow a page's start.
func latestFirst[T any](items []T, activity func(T) cursor, after cursor) []T {
	order := func(a, b cursor) int { return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(a.text, b.text)) }
	items = slices.DeleteFunc(items, func(item T) bool { return after != cursor{} && order(activity(item), after) <= 0 })
	slices.SortFunc(items, func(a, b T) int { return order(activity(a), activity(b)) })
	return items
}
