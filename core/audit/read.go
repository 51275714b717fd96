package audit

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// scanWindows bounds what one page reads, however little matches.
const scanWindows = 32

// Filter picks entries. What is zero picks all.
type Filter struct {
	UserID, Action, ChannelID, Outcome string
	Role                               *protocol.Role
	// Contains is looked for in the request, the parameters and the result.
	Contains string
	From, To protocol.TS
}

func (f *Filter) matches(e *protocol.AuditEntry) bool {
	is := func(wanted, got string) bool { return wanted == "" || strings.EqualFold(wanted, got) }
	refused := e.Outcome != protocol.AuditOK && e.Outcome != protocol.AuditStarted
	return (f.UserID == "" || f.UserID == e.UserID) && is(f.Action, e.Action) && (f.Role == nil || *f.Role == e.Role) &&
		(is(f.Outcome, e.Outcome) || refused && is(f.Outcome, protocol.AuditRefused)) &&
		(f.ChannelID == "" || slices.Contains(e.ChannelIDs, f.ChannelID)) && e.TS >= f.From && (f.To == 0 || e.TS <= f.To) &&
		(strings.Contains(e.Request, f.Contains) || bytes.Contains(e.Parameters, []byte(f.Contains)) || strings.Contains(e.Result, f.Contains))
}

// Snapshot is a workspace's log as it was at one moment.
type Snapshot struct {
	chain chain
	tip   tip
}

// Snapshot has every entry that had been written when it was called.
func (l *Log) Snapshot(ctx context.Context, workspace string) (s Snapshot, err error) {
	if s.chain, err = l.chainOf(ctx, workspace); err == nil {
		s.tip, err = s.chain.latest(ctx)
	}
	return s, err
}

// Head returns the last entry's.
func (s Snapshot) Head() protocol.AuditHead { return s.tip.AuditHead }

// Page returns up to limit entries that match. cursor is empty, or that of the page before.
func (s Snapshot) Page(ctx context.Context, filter *Filter, oldestFirst bool, cursor string, limit int) (*protocol.AuditPage, error) {
	first, last, err := s.bounds(ctx, filter)
	if err != nil {
		return nil, err
	}
	if cursor != "" {
		next, err := strconv.ParseUint(cursor, 10, 63)
		switch {
		case err != nil:
			return nil, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not one that this list gave")
		case oldestFirst:
			first = max(first, next)
		default:
			last = min(last, next)
		}
	}
	page, room := &protocol.AuditPage{Entries: []protocol.AuditEntry{}}, protocol.MaxPageBytes
	next := func() uint64 {
		if oldestFirst {
			return first
		}
		return last
	}
	wanted := func() bool { return first <= last && len(page.Entries) < limit && room > 0 }
	for scanned := 0; scanned < scanWindows && wanted(); scanned++ {
		number := (next() - 1) / windowEntries
		entries, err := s.chain.window(ctx, s.tip, number)
		if err != nil {
			return nil, err
		}
		for wanted() && (next()-1)/windowEntries == number {
			if e := &entries[(next()-1)%windowEntries]; filter.matches(e) {
				page.Entries, room = append(page.Entries, *e), room-len(e.Parameters)-len(e.ChannelIDs)*protocol.MaxChannelIDBytes
			}
			if oldestFirst {
				first++
			} else {
				last--
			}
		}
	}
	if first <= last {
		page.Paging = protocol.Paging{HasMore: true, NextCursor: strconv.FormatUint(next(), 10)}
	}
	return page, nil
}

// bounds returns seqs, of whole windows, outside which nothing is between the filter's times.
func (s Snapshot) bounds(ctx context.Context, filter *Filter) (first, last uint64, err error) {
	// begunBy returns how many windows begin no later than ts.
	begunBy := func(ts protocol.TS) uint64 {
		return uint64(sort.Search(int((s.tip.Seq+windowEntries-1)/windowEntries), func(number int) (later bool) {
			err = cmp.Or(err, s.chain.walk(ctx, uint64(number)*windowEntries, s.tip.regionOf, func(b *batch) bool {
				later = b.Entries[0].TS > ts
				return false
			}))
			return later
		}))
	}
	first, last = 1, s.tip.Seq
	if filter.From != 0 {
		first = (max(begunBy(filter.From), 1)-1)*windowEntries + 1
	}
	if filter.To != 0 {
		last = min(last, begunBy(filter.To)*windowEntries)
	}
	return first, last, err
}

// Export writes the entries after a seq as JSON lines, oldest first.
func (s Snapshot) Export(ctx context.Context, after uint64, to io.Writer) error {
	var lines []byte
	for after < s.tip.Seq {
		entries, err := s.chain.window(ctx, s.tip, after/windowEntries)
		if err != nil {
			return err
		}
		lines = lines[:0]
		for _, entry := range entries[after%windowEntries:] {
			if lines, err = protocol.AppendFrame(lines, &entry); err != nil {
				return err
			}
			after++
		}
		if _, err := to.Write(lines); err != nil {
			return err
		}
	}
	return nil
}
