package main

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	usualChannels = 800
	listGoal      = 20 * time.Millisecond
	// Each channel has unreadEach messages, of which every mentionEvery-th names the reader.
	// In one channel of deleteEvery, the first mention and the last message are deleted.
	unreadEach, mentionEvery, deleteEvery = 10, 5, 10
)

// channelList gives the reader more and more channels, and times the whole list at each size.
func (t *trial) channelList(ctx context.Context) error {
	had := 0
	var firstCosts []float64
	for _, count := range t.sizes(usualChannels) {
		if err := t.addChannels(ctx, had, count); err != nil {
			return err
		}
		had = count
		if err := t.timeList(ctx, count, "in memory"); err != nil {
			return err
		}
		if err := t.restart(ctx); err != nil {
			return err
		}
		if err := t.timeList(ctx, count, "after a restart"); err != nil {
			return err
		}
		if t.core == nil {
			continue
		}
		costs, err := t.listCosts(ctx, count, firstCosts)
		if err != nil {
			return err
		}
		firstCosts = costs
	}
	return nil
}

func (t *trial) addChannels(ctx context.Context, had, count int) error {
	id := func(i int) string { return fmt.Sprint("listed-", had+i) }
	if err := command.Each(ctx, count-had, setupCalls, func(ctx context.Context, i int) error { return t.create(ctx, id(i)) }); err != nil {
		return err
	}
	sent, err := t.sendEach((count-had)*unreadEach, func(i int) protocol.SendRequest {
		request := message(id(i / unreadEach))
		if i%mentionEvery == 0 {
			request.Text += "<@reader>"
		}
		return request
	})
	if err != nil {
		return err
	}
	var doomed []protocol.Sent
	for i := range count - had {
		if (had+i)%deleteEvery == 0 {
			doomed = append(doomed, sent[i*unreadEach], sent[(i+1)*unreadEach-1])
		}
	}
	if err := t.delete(doomed); err != nil {
		return err
	}
	// A command that changes nothing still brings its channel back into memory.
	if _, err := t.pipeline(had, func(i int, frameID *int64) any {
		return &protocol.ReceiptFrame{Header: protocol.Header{Type: protocol.TypeReceipt, ID: frameID}, ChannelID: id(i - had), ReceiptRequest: protocol.ReceiptRequest{Status: protocol.StatusRead}}
	}); err != nil {
		return err
	}
	return t.AwaitHistory(ctx)
}

// restart leaves no channel in memory.
func (t *trial) restart(ctx context.Context) (err error) {
	for _, core := range t.CoresOf(t.Regions[0]) {
		if err := core.Kill(); err != nil {
			return err
		}
		if err := t.Revive(ctx, core); err != nil {
			return err
		}
	}
	t.writer.Close()
	t.writer, err = t.dial(ctx, "writer")
	return err
}

// list fetches every page of the reader's channels, and returns how many there were.
func (t *trial) list(ctx context.Context) (pages int, _ error) {
	for path := "/v1/channels"; ; {
		body, err := t.get(ctx, path)
		cursor, _, more := bytes.Cut(wire.After(body, `"next_cursor":"`), []byte(`"`))
		if pages++; err != nil || !more {
			return pages, err
		}
		path = "/v1/channels?cursor=" + url.QueryEscape(string(cursor))
	}
}

func (t *trial) timeList(ctx context.Context, count int, state string) error {
	var samples measure.Latencies
	for range t.samples {
		began := time.Now()
		if _, err := t.list(ctx); err != nil {
			return err
		}
		samples = append(samples, time.Since(began))
	}
	first, name := samples[0], fmt.Sprintf("the list of %d channels, %s", count, state)
	result := fmt.Sprintf("p50 %s ms, p99 %s, the first %s", measure.Millis(samples.Percentile(50)), measure.Millis(samples.Percentile(99)), measure.Millis(first))
	if t.core == nil && count <= usualChannels {
		t.report(name, result, fmt.Sprintf("p99 under %v", listGoal), samples.Percentile(99) < listGoal)
	} else {
		t.note(name, result)
	}
	return t.checkBadges(ctx, count)
}

func (t *trial) checkBadges(ctx context.Context, count int) error {
	var unread, mentions int
	for channel, err := range t.reader.Channels(ctx) {
		if err != nil {
			return err
		}
		unread, mentions = unread+int(channel.UnreadCount), mentions+int(channel.MentionCount)
	}
	thinned := (count + deleteEvery - 1) / deleteEvery
	if wantUnread, wantMentions := count*unreadEach-2*thinned, count*unreadEach/mentionEvery-thinned; unread != wantUnread || mentions != wantMentions {
		return fmt.Errorf("the list has %d unread and %d mentions, not %d and %d", unread, mentions, wantUnread, wantMentions)
	}
	return nil
}

// listCosts counts each server's requests for a page of the list, and compares them with
// those of a shorter list, if there was one.
func (t *trial) listCosts(ctx context.Context, count int, before []float64) (costs []float64, _ error) {
	meters, closeMeters, err := t.meters()
	if err != nil {
		return nil, err
	}
	defer closeMeters()
	for i, m := range meters {
		cost, err := m.costOf(ctx, func() (int, error) { return t.list(ctx) })
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("%s for a page of the list of %d channels, Redis warm", m.unit, count)
		if costs = append(costs, cost); before == nil {
			t.note(name, fmt.Sprintf("%.1f", cost))
		} else {
			t.reportLevel(name, cost, before[i])
		}
	}
	return costs, nil
}
