package search

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// A cursor is the order and the place of a page's last hit. It only positions a search
// that is authorized afresh, so it needs no signature.
const cursorFormat = "%s %d %d %s"

func formatCursor(r *protocol.SearchRequest, last *index.Hit) string {
	plain := fmt.Appendf(nil, cursorFormat, cmp.Or(r.Sort, protocol.ByRelevance), last.Rank, last.TS, last.Channel)
	return base64.RawURLEncoding.EncodeToString(plain)
}

// parseCursor returns nil for the first page.
func parseCursor(r *protocol.SearchRequest) (*index.Hit, error) {
	if r.Cursor == "" {
		return nil, nil
	}
	var order string
	var rank uint8
	var last index.Hit
	// Whatever fails here gives a cursor that is written differently.
	plain, _ := base64.RawURLEncoding.DecodeString(r.Cursor)
	_, _ = fmt.Sscanf(string(plain), cursorFormat, &order, &rank, &last.TS, &last.Channel)
	if last.Rank = int(rank); formatCursor(r, &last) != r.Cursor || protocol.CheckChannelID("cursor", last.Channel) != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not the next_cursor of an earlier page with the same sort")
	}
	return &last, nil
}
