package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/protocol"
)

const indexPoll = 50 * time.Millisecond

func (l *logSet) importing() []route {
	return []route{{name: "write the log as a Slack export, and import it", once: true, call: func(ctx context.Context, _ int) error {
		_, took, err := target.Import(ctx, l.admin, l.corpus, l.times)
		l.detail = fmt.Sprintf("%.1f s from the start of the upload", took.Seconds())
		return err
	}}}
}

func (l *logSet) searches(samples int) []route {
	queries := searchtest.Queries(1, l.lines, 2*samples)
	return []route{
		{name: "search: catching up with the import", once: true, call: func(ctx context.Context, _ int) error {
			var last []protocol.MessageRef
			for _, c := range l.imported {
				last = append(last, protocol.MessageRef{ChannelID: c.ID, TS: c.Messages[len(c.Messages)-1].TS})
			}
			return l.awaitIndex(ctx, last)
		}},
		{name: "search: a generated query over all public channels", call: func(ctx context.Context, i int) error {
			return errOf(l.historian.SearchPage(ctx, protocol.SearchRequest{Query: queries[i]}))
		}},
	}
}

// awaitIndex returns once a search finds each of some messages, or at once if there is no search.
func (l *logSet) awaitIndex(ctx context.Context, messages []protocol.MessageRef) (err error) {
	for l.searchable && len(messages) > 0 && err == nil {
		var page protocol.SearchPage
		page, err = l.admin.SearchPage(ctx, protocol.SearchRequest{ChannelIDs: []string{messages[0].ChannelID}, DateRange: protocol.DateRange{From: messages[0].TS.String()}})
		if len(page.Messages) > 0 {
			messages = messages[1:]
		} else if err == nil {
			err = command.Sleep(ctx, indexPoll)
		}
	}
	return err
}

// aging takes the log from the hot store to cold files, and then destroys it.
func (l *logSet) aging() []route {
	authors, counts := l.busiest()
	all := l.times * len(l.lines)
	return slices.Concat([]route{
		{name: "move all to cold files", once: true, call: func(ctx context.Context, _ int) error {
			pass, err := target.Tier(ctx, l.admin)
			return wantAll(pass.Result.MovedMessages, all, err)
		}},
	}, l.pages("cold"), []route{
		{name: "export all as `jsonl`", once: true, call: func(ctx context.Context, _ int) error {
			job, err := target.Export(ctx, l.counsel, protocol.FormatJSONL)
			return wantAll(job.Counts.Messages, all, err)
		}},
		{name: "erase the busiest author", once: true, call: func(ctx context.Context, _ int) error {
			job, err := target.Erase(ctx, l.counsel, authors[0])
			l.detail = fmt.Sprint(job.Destroyed.Messages, " messages")
			return wantAll(job.Destroyed.Messages, counts[authors[0]], err)
		}},
		{name: "expire and destroy all", once: true, call: func(ctx context.Context, _ int) error {
			if _, err := l.admin.ChangeRetention(ctx, expiry()); err != nil {
				return err
			}
			if _, err := target.Tier(ctx, l.admin); err != nil {
				return err
			}
			report, err := l.admin.Storage(ctx)
			var bytes int64
			for _, region := range report.Regions {
				bytes += region.Cold.Bytes
			}
			return wantAll(bytes, 0, err)
		}},
	})
}

// expiry ends the log's messages, which are years old, and none that are sent now.
func expiry() protocol.RetentionChange {
	return protocol.RetentionChange{Retention: protocol.Retention{DeleteAfter: new(protocol.Duration(90 * 24 * time.Hour))}, Confirm: true}
}

func wantAll(got int64, want int, err error) error {
	if err != nil {
		return err
	}
	return wantEqual(int(got), want)
}
