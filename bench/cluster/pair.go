package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	textBytes = 200
	letters   = "abcdefghijklmnopqrstuvwxyz"
)

// pair is a channel of one sender and one receiver. Its messages are numbered from 1,
// and each is sent after the ack of the one before. So message n has seq start+n,
// unless one was lost, doubled or reordered.
type pair struct {
	index   int
	channel string
	start   uint64
	// sent is the last message that was acknowledged. The sender owns it.
	sent uint64
}

func (p *pair) sender() string   { return "sender-of-" + p.channel }
func (p *pair) receiver() string { return "receiver-of-" + p.channel }

// check fails unless message n is in its place.
func (p *pair) check(n, seq uint64) error {
	if seq != p.start+n {
		return fmt.Errorf("%s: message %d has seq %d, not %d", p.channel, n, seq, p.start+n)
	}
	return nil
}

// appendText appends a text of textBytes that starts with its number and the time,
// since the load began, at which it was due. Letters that do not compress fill the rest.
func appendText(text []byte, n uint64, due time.Duration) []byte {
	end := len(text) + textBytes
	text = append(strconv.AppendUint(text, n, 10), ' ')
	text = append(strconv.AppendInt(text, int64(due), 10), ' ')
	for state := n<<32 ^ uint64(due); len(text) < end; {
		state = state*6364136223846793005 + 1442695040888963407
		text = append(text, letters[(state>>32)*uint64(len(letters))>>32])
	}
	return text
}

func parseText(text []byte) (n uint64, due time.Duration) {
	return wire.Number(text), time.Duration(wire.Number(wire.After(text, " ")))
}

// firstPairs returns count pairs in the home region, creating those that are missing.
func (b *bench) firstPairs(ctx context.Context, count int) ([]*pair, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	known := len(b.pairs)
	for i := known; i < count; i++ {
		b.pairs = append(b.pairs, &pair{index: i, channel: fmt.Sprintf("pair-%d", i)})
	}
	return b.pairs[:count], command.Each(ctx, count-known, setupCalls, func(ctx context.Context, i int) error {
		p := b.pairs[known+i]
		created, err := b.admin.CreateChannel(ctx, protocol.CreateChannelRequest{
			Kind: protocol.KindGroup, ID: p.channel, Members: []string{p.sender(), p.receiver()},
		})
		p.start = created.Seq
		return err
	})
}

// readBack checks that each pair's history is exactly what was acknowledged.
func (b *bench) readBack(ctx context.Context) error {
	if len(b.pairs) == 0 {
		return nil
	}
	if err := command.Each(ctx, len(b.pairs), setupCalls/8, func(ctx context.Context, i int) error {
		return b.pairs[i].readBack(ctx, b.admin)
	}); err != nil {
		return fmt.Errorf("read history back: %w", err)
	}
	var total uint64
	for _, p := range b.pairs {
		total += p.sent
	}
	b.report("ok", "%d messages in %d channels were each delivered and stored once, in order", total, len(b.pairs))
	return nil
}

func (p *pair) readBack(ctx context.Context, client *dunlin.Client) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	want := p.sent
	for message, err := range client.Messages(ctx, p.channel, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
		if err != nil {
			return err
		}
		if _, due := parseText([]byte(message.Text)); want == 0 || message.Text != string(appendText(nil, want, due)) {
			return fmt.Errorf("%s: seq %d is not message %d of %d", p.channel, message.Seq, want, p.sent)
		}
		if err := p.check(want, message.Seq); err != nil {
			return err
		}
		want--
	}
	if want > 0 {
		return fmt.Errorf("%s: the first %d of %d messages are lost", p.channel, want, p.sent)
	}
	return nil
}
