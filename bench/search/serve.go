package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// senders each keep up to window messages unacknowledged.
	senders, window = 16, 64
	// manyChannels is how many channels the busiest searcher is in.
	manyChannels = 5000
	parallel     = 32
	poll         = 10 * time.Millisecond
)

// server is a target that has the log's channels. One sender posts all of a channel's
// messages, so generated queries that name an author name that sender.
type server struct {
	*target.Target
	admin    *dunlin.Client
	lines    []searchtest.Line
	channels map[string]int // to the number of the sender
}

func senderName(number int) string { return fmt.Sprint("sender-", number) }

func measureServers(ctx context.Context, p plan, out io.Writer) error {
	fmt.Fprint(out, "\n| search | peak sends a second | seconds to catch up |\n| --- | ---: | ---: |\n")
	for _, on := range []bool{false, true} {
		options := p.Options
		options.Env = append(slices.Clip(options.Env), fmt.Sprint("DUNLIN_SEARCH=", on))
		err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
			s, err := prepare(ctx, t, p.lines)
			if err != nil {
				return err
			}
			began := time.Now()
			if err := command.Each(ctx, senders, senders, s.flood); err != nil {
				return err
			}
			rate := float64(len(p.lines)) / time.Since(began).Seconds()
			if !on {
				fmt.Fprintf(out, "| off | %.0f | |\n", rate)
				return nil
			}
			began = time.Now()
			if err := s.awaitIndex(ctx); err != nil {
				return err
			}
			fmt.Fprintf(out, "| on | %.0f | %.1f |\n", rate, time.Since(began).Seconds())
			fmt.Fprint(out, "\n| milliseconds | samples | p50 | p99 | most |\n| --- | ---: | ---: | ---: | ---: |\n")
			return errors.Join(s.timeQueries(ctx, p.queries, out), s.timeFreshness(ctx, p, out))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func printRow(out io.Writer, name string, samples measure.Latencies) {
	fmt.Fprintf(out, "| %s | %d |", name, len(samples))
	for _, percentile := range []int{50, 99, 100} {
		fmt.Fprintf(out, " %s |", measure.Millis(samples.Percentile(percentile)))
	}
	fmt.Fprintln(out)
}

func prepare(ctx context.Context, t *target.Target, log []searchtest.Line) (s *server, err error) {
	s = &server{Target: t, channels: map[string]int{}}
	if s.admin, err = t.Client("admin", protocol.RoleAdmin, 0); err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, line := range log {
		if ids[line.Channel] == "" {
			ids[line.Channel] = fmt.Sprint("channel-", len(ids))
			s.channels[ids[line.Channel]] = len(ids) % senders
		}
		id := ids[line.Channel]
		s.lines = append(s.lines, searchtest.Line{Channel: id, User: senderName(s.channels[id]), Text: line.Text})
	}
	for id, sender := range s.channels {
		members := []string{senderName(sender), "reader", "joiner"}
		if _, err := s.admin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: id, Members: members}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// flood sends one sender's share of the log as fast as it is acknowledged.
func (s *server) flood(ctx context.Context, sender int) error {
	conn, err := s.Dial(ctx, senderName(sender), 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	var frames []byte
	waiting := 0
	flush := func(leave int) error {
		err := conn.Write(frames)
		for frames = frames[:0]; waiting > leave && err == nil; {
			var frame []byte
			if frame, err = conn.Next(); wire.Is(frame, protocol.TypeAck) {
				waiting--
			} else if wire.Is(frame, protocol.TypeError) {
				err = wire.Refusal(frame)
			}
		}
		return err
	}
	for i, line := range s.lines {
		if s.channels[line.Channel] != sender {
			continue
		}
		send := protocol.SendFrame{Header: protocol.Header{Type: protocol.TypeSend, ID: new(int64(i))}, SendRequest: protocol.SendRequest{ChannelID: line.Channel, Text: line.Text}}
		if frames, err = protocol.AppendFrame(frames, &send); err != nil {
			return err
		}
		if waiting++; waiting == window {
			if err := flush(window / 2); err != nil {
				return err
			}
		}
	}
	return flush(0)
}

// awaitIndex returns once each channel's latest message can be found.
func (s *server) awaitIndex(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(s.channels)) {
		channel, err := s.admin.Channel(ctx, id)
		if err != nil {
			return err
		}
		if err := s.awaitMessage(ctx, id, channel.LastMessage.TS); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) awaitMessage(ctx context.Context, channelID string, ts protocol.TS) error {
	request := protocol.SearchRequest{ChannelIDs: []string{channelID}, DateRange: protocol.DateRange{From: ts.String(), To: ts.String()}}
	for {
		if page, err := s.admin.SearchPage(ctx, request); err != nil || len(page.Messages) > 0 {
			return err
		}
		if err := command.Sleep(ctx, poll); err != nil {
			return err
		}
	}
}
