package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	pageRows = protocol.DefaultPageItems
	// mostPageCost is the target for any page, in ordinary pages.
	mostPageCost               = 2
	usualReplies, usualBetween = 50_000, 100_000
)

// page is a request, and the messages that it must give, in any order.
type page struct {
	name, path string
	rows       []protocol.Sent
}

func historyPath(channelID string) string { return "/v1/channels/" + channelID + "/messages" }

// comparePages times each page in turn with an ordinary one, so that both meet the same noise.
func (t *trial) comparePages(ctx context.Context, pages []page) error {
	if err := t.create(ctx, "ordinary"); err != nil {
		return err
	}
	sent, err := t.send("ordinary", 2*pageRows)
	if err != nil {
		return err
	}
	if err := t.AwaitHistory(ctx); err != nil {
		return err
	}
	for _, p := range pages {
		var samples [2]measure.Latencies
		for i := range t.samples {
			for side, p := range []page{{"an ordinary page", historyPath("ordinary"), sent[pageRows:]}, p} {
				began := time.Now()
				body, err := t.get(ctx, p.path)
				if samples[side] = append(samples[side], time.Since(began)); err == nil && i == 0 {
					err = p.check(body)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", p.name, err)
				}
			}
		}
		ordinary, took := samples[0].Percentile(50), samples[1].Percentile(50)
		t.report(p.name, fmt.Sprintf("%s ms, %.1f× the ordinary %s", measure.Millis(took), took.Seconds()/ordinary.Seconds(), measure.Millis(ordinary)),
			fmt.Sprintf("at most %d×", mostPageCost), took <= mostPageCost*ordinary)
	}
	return nil
}

func (p page) check(body []byte) error {
	var got protocol.MessagePage
	if err := protocol.Unmarshal(body, &got); err != nil {
		return err
	}
	for _, row := range p.rows {
		if !slices.ContainsFunc(got.Messages, func(m protocol.Message) bool { return m.TS == row.TS }) {
			return fmt.Errorf("it lacks seq %d", row.Seq)
		}
	}
	return wantEqual(len(got.Messages), pageRows)
}

func (t *trial) longThread(ctx context.Context) error {
	var pages []page
	for _, count := range t.sizes(usualReplies) {
		id := fmt.Sprint("thread-", count)
		if err := t.create(ctx, id); err != nil {
			return err
		}
		root, err := t.send(id, 1)
		if err != nil {
			return err
		}
		reply := message(id)
		reply.ThreadTS = root[0].TS
		replies, err := t.sendEach(count, func(int) protocol.SendRequest { return reply })
		if err != nil {
			return err
		}
		var passed int
		var cursor string
		for i, first := range []int{0, count / 2, count - pageRows} {
			for passed < first {
				got, err := t.reader.ReplyPage(ctx, refTo(root[0]), dunlin.Page{Cursor: cursor, Limit: min(first-passed, protocol.MaxPageItems)})
				if err != nil {
					return err
				}
				passed, cursor = passed+len(got.Messages), got.NextCursor
			}
			path := fmt.Sprintf("/v1/channels/%s/threads/%s", id, root[0].TS)
			if cursor != "" {
				path += "?cursor=" + url.QueryEscape(cursor)
			}
			pages = append(pages, page{fmt.Sprintf("a thread of %d replies: the %s page", count, []string{"first", "middle", "last"}[i]), path, replies[first:][:pageRows]})
		}
	}
	return t.comparePages(ctx, pages)
}

// pastReactions adds and removes a reaction to the row before, which is left with one.
func (t *trial) pastReactions(ctx context.Context) error {
	return t.between(ctx, "reactions", func(row protocol.Sent, count int) error {
		return errOf(t.pipeline(count|1, func(i int, id *int64) any {
			return &protocol.ReactFrame{Header: protocol.Header{Type: protocol.TypeReact, ID: id}, MessageRef: refTo(row), Emoji: "👍", Remove: i%2 == 1}
		}))
	})
}

func (t *trial) pastDeletions(ctx context.Context) error {
	return t.between(ctx, "deleted messages", func(row protocol.Sent, count int) error {
		doomed, err := t.send(row.ChannelID, count)
		if err != nil {
			return err
		}
		return t.delete(doomed)
	})
}

// filler puts count things into a channel, after one of a page's rows.
type filler func(row protocol.Sent, count int) error

func (t *trial) between(ctx context.Context, what string, fill filler) error {
	var pages []page
	for _, count := range t.sizes(usualBetween) {
		for _, layout := range []struct {
			name string
			runs int
		}{{"in one block", 2}, {"between all its rows", pageRows}} {
			id := fmt.Sprint("page-", len(pages))
			rows, err := t.interleave(ctx, id, layout.runs, count, fill)
			if err != nil {
				return err
			}
			pages = append(pages, page{fmt.Sprintf("a page with %d %s %s", count, what, layout.name), historyPath(id), rows})
		}
	}
	return t.comparePages(ctx, pages)
}

// interleave makes a channel whose latest page is in equal runs, with count things
// shared among the spaces between them, and returns that page.
func (t *trial) interleave(ctx context.Context, channelID string, runs, count int, fill filler) (rows []protocol.Sent, err error) {
	if err = t.create(ctx, channelID); err == nil {
		_, err = t.send(channelID, pageRows)
	}
	for run := 0; run < runs && err == nil; run++ {
		var sent []protocol.Sent
		if sent, err = t.send(channelID, pageRows/runs); err == nil && run < runs-1 {
			err = fill(sent[len(sent)-1], (count+runs-2)/(runs-1))
		}
		rows = append(rows, sent...)
	}
	return rows, err
}
