package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// replyPage is small so that the longer threads of a real log take several pages.
const replyPage = 20

// checkHistory reads a channel's top level back, and then each of its threads.
func (r *replay) checkHistory(ctx context.Context, channel *logChannel) error {
	byThread := map[protocol.TS][]sentLine{}
	for _, line := range r.sent[channel.index] {
		byThread[line.thread] = append(byThread[line.thread], line)
	}
	var history []protocol.Message
	if err := r.step(ctx, func(ctx context.Context) error {
		for message, err := range r.backend.Messages(ctx, channel.id, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
			if err != nil {
				return err
			}
			history = append(history, message)
		}
		slices.Reverse(history)
		return compare(byThread[0], history)
	}); err != nil {
		return fmt.Errorf("history: %w", err)
	}
	for i, root := range history {
		replies := byThread[root.TS]
		err := compareSummary(replies, root.Thread)
		if err == nil && replies != nil {
			r.threads.Add(1)
			err = r.step(ctx, func(ctx context.Context) error {
				return r.checkThread(ctx, protocol.MessageRef{ChannelID: channel.id, TS: root.TS}, replies)
			})
		}
		if err != nil {
			return fmt.Errorf("the thread of line %d: %w", byThread[0][i].number, err)
		}
	}
	return nil
}

func (r *replay) checkThread(ctx context.Context, root protocol.MessageRef, want []sentLine) error {
	var got []protocol.Message
	for paging := (protocol.Paging{HasMore: true}); paging.HasMore; {
		page, err := r.backend.ReplyPage(ctx, root, dunlin.Page{Cursor: paging.NextCursor, Limit: replyPage})
		if err != nil {
			return err
		}
		got, paging = append(got, page.Messages...), page.Paging
	}
	return compare(want, got)
}
