package search

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// A cursor is the order, the total, and the place of a page's last hit. It only positions
// a search that is authorized afresh, so it needs no signature. The total is the first
// page's: a later page never rechecks the hits before it, so its own count would tell
// whether deleted text matches.
const cursorFormat = "%s %d %d %d %s"

func formatCursor(r *protocol.SearchRequest, total int, last *index.Hit) string {
	plain := fmt.Appendf(nil, cursorFormat, cmp.Or(r.Sort, protocol.ByRelevance), total, last.Rank, last.TS, last.Channel)
	return base64.RawURLEncoding.EncodeToString(plain)
}

// parseCursor returns no hit for the first page.
func parseCursor(r *protocol.SearchRequest) (_ *index.Hit, total int, _ error) {
	if r.Cursor == "" {
		return nil, 0, nil
	}
	var order string
	var count uint16
	var rank uint8
	var last index.Hit
	// Whatever fails here gives a cursor that is written differently.
	plain, _ := base64.RawURLEncoding.DecodeString(r.Cursor)
	_, _ = fmt.Sscanf(string(plain), cursorFormat, &order, &count, &rank, &last.TS, &last.Channel)
	if last.Rank = int(rank); formatCursor(r, int(count), &last) != r.Cursor || protocol.CheckChannelID("cursor", last.Channel) != nil {
		return nil, 0, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not the next_cursor of an earlier page with the same sort")
	}
	return &last, int(count), nil
}
