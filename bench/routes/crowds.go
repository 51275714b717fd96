package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	usualMembers = 10_000
	// usualReaders is a tenth of that, since one address has too few ports for 100,000.
	usualReaders = 1000
	sendsARound  = 100
)

func (t *trial) createCrowd(ctx context.Context, count int) (channelID string, _ error) {
	channelID = fmt.Sprint("crowd-", count)
	if err := t.create(ctx, channelID); err != nil {
		return "", err
	}
	return channelID, errOf(target.AddMembers(ctx, t.admin, channelID, target.Users(count)))
}

// offlineMembers sends one message at a time, so that each has a commit of its own, and
// counts until it is in history.
func (t *trial) offlineMembers(ctx context.Context) error {
	meters, closeMeters, err := t.meters()
	if err != nil {
		return err
	}
	defer closeMeters()
	var base float64
	for i, count := range slices.Compact(append([]int{10, usualMembers / growth / t.shrink}, t.sizes(usualMembers)...)) {
		id, err := t.createCrowd(ctx, count)
		if err != nil {
			return err
		}
		cost, err := meters[0].costOf(ctx, func() (int, error) {
			for range sendsARound {
				if _, err := t.send(id, 1); err != nil {
					return 0, err
				}
			}
			return sendsARound, t.AwaitHistory(ctx)
		})
		if err != nil {
			return err
		}
		if name := fmt.Sprintf("%s for a send to %d offline members", meters[0].unit, count); i > 0 {
			t.reportLevel(name, cost, base)
		} else {
			base = cost
			t.note(name, fmt.Sprintf("%.1f", cost))
		}
	}
	return nil
}

func (t *trial) crowdReads(ctx context.Context) error {
	for _, count := range t.sizes(usualReaders) {
		strays, err := t.markAllRead(ctx, count)
		if err != nil {
			return err
		}
		t.report(fmt.Sprintf("frames to others when %d connected members mark one message read", count), fmt.Sprint(strays), "none", strays == 0)
	}
	return nil
}

// markAllRead has every member answer a message with a receipt. A second message, sent once
// all are acknowledged, follows whatever they caused, and ends the counting.
func (t *trial) markAllRead(ctx context.Context, count int) (int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id, err := t.createCrowd(ctx, count)
	if err != nil {
		return 0, err
	}
	users, conns := target.Users(count), make([]*wire.Conn, count)
	if err := command.Each(ctx, count, setupCalls, func(_ context.Context, i int) (err error) {
		conns[i], err = t.dial(ctx, users[i])
		return err
	}); err != nil {
		return 0, err
	}
	if _, err := t.send(id, 1); err != nil {
		return 0, err
	}
	var strays, acked atomic.Int64
	listen := func(running context.Context, i int) (err error) {
		defer context.AfterFunc(running, conns[i].Close)()
		for messages, own := 0, `"user_id":"`+users[i]+`"`; messages < 2 && err == nil; {
			var frame []byte
			switch frame, err = conns[i].Next(); {
			case wire.Is(frame, protocol.TypeMessage):
				if messages++; messages == 1 {
					err = conns[i].Send(&protocol.ReceiptFrame{
						Header: protocol.Header{Type: protocol.TypeReceipt, ID: new(int64(1))}, ChannelID: id,
						ReceiptRequest: protocol.ReceiptRequest{Seq: wire.Number(wire.After(frame, `"seq":`)), Status: protocol.StatusRead},
					})
				}
			case wire.Is(frame, protocol.TypeError):
				err = wire.Refusal(frame)
			case wire.Is(frame, protocol.TypeAck):
				if acked.Add(1) == int64(count) {
					_, err = t.send(id, 1)
				}
			case wire.After(frame, own) == nil:
				strays.Add(1)
			}
		}
		return err
	}
	err = command.Each(ctx, count, count, listen)
	return strays.Load(), err
}
