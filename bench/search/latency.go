package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/protocol"
)

// timeQueries times generated queries over REST, one at a time.
func (s *server) timeQueries(ctx context.Context, count int, out io.Writer) error {
	extra := max(0, manyChannels-len(s.channels))
	if err := command.Each(ctx, extra, parallel, func(ctx context.Context, _ int) error {
		_, err := s.admin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPrivate, Members: []string{"joiner"}})
		return err
	}); err != nil {
		return err
	}
	for _, run := range []struct {
		user     string
		channels int
		order    protocol.SearchOrder
	}{
		{"reader", len(s.channels), protocol.ByRelevance},
		{"reader", len(s.channels), protocol.ByNewest},
		{"joiner", len(s.channels) + extra, protocol.ByRelevance},
	} {
		client, err := s.Client(run.user, protocol.RoleMember, 0)
		if err != nil {
			return err
		}
		var samples measure.Latencies
		found := 0
		for _, text := range searchtest.Queries(1, s.lines, count) {
			began := time.Now()
			page, err := client.SearchPage(ctx, protocol.SearchRequest{Query: text, Sort: run.order})
			if err != nil {
				return fmt.Errorf("search for %s: %w", text, err)
			}
			samples, found = append(samples, time.Since(began)), found+min(len(page.Messages), 1)
		}
		printRow(out, fmt.Sprintf("a query by %s, from a member of %d channels (%d%% find something)", run.order, run.channels, 100*found/count), samples)
	}
	return nil
}

// probesPerSecond is how many of each second's messages are searched for.
const probesPerSecond = 20

// timeFreshness sends at a steady rate, and times some messages from their ack until a
// search returns them.
func (s *server) timeFreshness(ctx context.Context, p plan, out io.Writer) error {
	var mu sync.Mutex
	var samples measure.Latencies
	sending, ctx := errgroup.WithContext(ctx)
	began, count := time.Now(), p.rate*p.seconds
	for i := range count {
		if command.Sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/time.Duration(p.rate)))) != nil {
			break
		}
		line := s.lines[i*len(s.lines)/count]
		sending.Go(func() error {
			sent, err := s.admin.Send(ctx, protocol.SendRequest{ChannelID: line.Channel, Text: line.Text, AsUser: line.User})
			if err != nil || i%max(1, p.rate/probesPerSecond) != 0 {
				return err
			}
			acknowledged := time.Now()
			err = s.awaitMessage(ctx, sent.ChannelID, sent.TS)
			mu.Lock()
			defer mu.Unlock()
			samples = append(samples, time.Since(acknowledged))
			return err
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	printRow(out, fmt.Sprintf("from ack to found, at %d messages a second", p.rate), samples)
	return nil
}
