package people

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Bounds returns the name that a page of a list sorted by name follows, and its size.
func Bounds(page chat.Page) (after string, limit int, err error) {
	name, err := base64.RawURLEncoding.DecodeString(page.Cursor)
	if after = string(name); err != nil || strings.Contains(after, "\x00") || len(after) > 2*protocol.MaxIDBytes {
		return "", 0, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not the next_cursor of an earlier page")
	}
	return after, cmp.Or(page.Limit, protocol.DefaultPageItems), nil
}

// Cut ends a page at limit items, of which there is one more if the list goes on.
func Cut[T any](items []T, limit int, nameOf func(T) string) ([]T, protocol.Paging) {
	if len(items) <= limit {
		return items, protocol.Paging{}
	}
	return items[:limit], protocol.Paging{HasMore: true, NextCursor: base64.RawURLEncoding.EncodeToString([]byte(nameOf(items[limit-1])))}
}

// pageOf returns a page of those of a group's records that are wanted.
func pageOf[T any](ctx context.Context, s *Service, group store.RecordName, page chat.Page, wanted func(T) bool) (found []named[T], _ protocol.Paging, err error) {
	var limit int
	if group.Name, limit, err = Bounds(page); err != nil {
		return nil, protocol.Paging{}, err
	}
	for record, err := range list[T](ctx, s.Chat.Backend, group) {
		if err != nil {
			return nil, protocol.Paging{}, err
		}
		if wanted(record.value) {
			found = append(found, record)
		}
		if len(found) > limit {
			break
		}
	}
	found, paging := Cut(found, limit, func(record named[T]) string { return record.name })
	return found, paging, nil
}
