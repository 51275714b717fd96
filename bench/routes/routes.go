package main

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// call is a route's i-th call. A write differs with i, so that it has work to do.
type call func(ctx context.Context, i int) error

// route is one row of the table.
type route struct {
	name        string
	heavy, once bool
	// prepare, if set, runs before each call and is not timed.
	prepare, call call
}

// sample calls the route a few times unmeasured, unless it is heavy or can be done only
// once, and then times it.
func (r route) sample(ctx context.Context, count int) (samples measure.Latencies, _ error) {
	unmeasured := count / 4
	if r.once {
		unmeasured, count = 0, 1
	} else if r.heavy {
		unmeasured, count = 0, max(count/heavyShare, minSamples)
	}
	for i := range unmeasured + count {
		took, err := r.time(ctx, i)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		samples = append(samples, took)
	}
	return samples[unmeasured:], nil
}

func (r route) time(ctx context.Context, i int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if r.prepare != nil {
		if err := r.prepare(ctx, i); err != nil {
			return 0, err
		}
	}
	began := time.Now()
	err := r.call(ctx, i)
	return time.Since(began), err
}

// routes puts the reads first, so that they see a data set of the stated size.
func (d *dataSet) routes() []route {
	return append(d.reads(), d.writes()...)
}

func (d *dataSet) reads() []route {
	history := func(query dunlin.MessageQuery) call {
		return func(ctx context.Context, _ int) error { return errOf(d.historian.MessagePage(ctx, long, query)) }
	}
	members := func(cursor string) call {
		return func(ctx context.Context, _ int) error {
			return errOf(d.writer.MemberPage(ctx, crowd, dunlin.Page{Cursor: cursor}))
		}
	}
	caughtUp := map[string]uint64{}
	for id, start := range d.starts {
		caughtUp[id] = start + backlog
	}
	return []route{
		{name: "list edges", call: func(ctx context.Context, _ int) error { return errOf(d.reader.Edges(ctx)) }},
		{name: "history: 100 messages at the head", call: history(dunlin.MessageQuery{})},
		{name: "history: 100 halfway back, by cursor", call: history(dunlin.MessageQuery{Page: dunlin.Page{Cursor: d.deepCursor}})},
		{name: "history: 100 halfway back, by `ts`", call: history(dunlin.MessageQuery{Latest: d.middle.TS})},
		{name: "events: 100 from halfway", call: func(ctx context.Context, _ int) error {
			return errOf(d.historian.EventPage(ctx, long, dunlin.EventQuery{After: d.middle.Seq}))
		}},
		{name: "one channel, with all its history unread", call: func(ctx context.Context, _ int) error { return errOf(d.historian.Channel(ctx, long)) }},
		{name: "channel list: the first 50", call: func(ctx context.Context, _ int) error {
			return errOf(d.reader.ChannelPage(ctx, dunlin.Page{Limit: 50}))
		}},
		{name: "channel list: all", call: func(ctx context.Context, _ int) error { return wantCount(d.reader.Channels(ctx), d.channels) }},
		{name: "sync: a new device", prepare: d.dial, call: d.sync(nil, 0)},
		{name: "sync: nothing missed", call: d.sync(caughtUp, 0)},
		{name: fmt.Sprintf("sync: %d missed in every channel", backlog), call: d.sync(d.starts, backlog*d.channels)},
		{name: "members: the first page", call: members("")},
		{name: "members: a page from halfway", call: members(d.memberCursor)},
		{name: "members: all", heavy: true, call: func(ctx context.Context, _ int) error { return wantCount(d.writer.Members(ctx, crowd), d.members+1) }},
		{name: "read settings", call: func(ctx context.Context, _ int) error { return errOf(d.admin.Settings(ctx)) }},
		{name: "read regions", call: func(ctx context.Context, _ int) error { return errOf(d.admin.Regions(ctx)) }},
		{name: "status", call: func(ctx context.Context, _ int) error { return errOf(d.admin.Status(ctx)) }},
	}
}

func (d *dataSet) writes() []route {
	send := func(channelID string) call {
		return func(ctx context.Context, _ int) error { return errOf(d.writer.Send(ctx, message(channelID))) }
	}
	return []route{
		{name: "send to the long channel", call: send(long)},
		{name: "send to the channel of many members", call: send(crowd)},
		{name: "read receipt", call: func(ctx context.Context, i int) error {
			return errOf(d.historian.SendReceipt(ctx, long, protocol.ReceiptRequest{Seq: d.middle.Seq + uint64(i), Status: protocol.StatusRead}))
		}},
		{name: "rename a channel", call: func(ctx context.Context, i int) error {
			return errOf(d.admin.UpdateChannel(ctx, crowd, protocol.UpdateChannelRequest{Name: new(fmt.Sprint(i))}))
		}},
		{name: "remove one of many members", call: func(ctx context.Context, i int) error { return errOf(d.admin.RemoveMember(ctx, crowd, d.users[i])) }},
		{name: "add one to many members", call: func(ctx context.Context, i int) error { return errOf(d.admin.AddMembers(ctx, crowd, d.users[i])) }},
		{name: "change settings", call: func(ctx context.Context, i int) error {
			return errOf(d.admin.UpdateSettings(ctx, protocol.SettingsUpdate{MembersCanOpenDMs: new(i%2 == 0)}))
		}},
		{name: "create a channel", call: func(ctx context.Context, i int) error {
			return errOf(d.create(ctx, fmt.Sprintf("new-%d", i), protocol.KindGroup, "other"))
		}},
		{name: "create a channel and add many members", heavy: true, call: func(ctx context.Context, i int) error {
			return d.createCrowd(ctx, fmt.Sprintf("crowd-%d", i))
		}},
		d.crash(long),
	}
}

func (d *dataSet) crash(channelID string) route {
	core := d.target.Cores[0]
	return route{
		name: "start after `kill -9`, until a send is stored", heavy: true,
		prepare: func(context.Context, int) error { return core.Kill() },
		call: func(ctx context.Context, _ int) error {
			if err := d.target.Revive(ctx, core); err != nil {
				return err
			}
			return errOf(d.writer.Send(ctx, message(channelID)))
		},
	}
}

func (d *dataSet) dial(ctx context.Context, _ int) (err error) {
	if d.socket == nil {
		d.socket, err = d.target.Dial(ctx, "reader", 0)
	}
	return err
}

func (d *dataSet) hangUp() {
	if d.socket != nil {
		d.socket.Close()
	}
}

// sync runs a whole sync, and checks how many messages it replays.
func (d *dataSet) sync(cursors map[string]uint64, want int) call {
	return func(ctx context.Context, _ int) error {
		defer context.AfterFunc(ctx, d.socket.Close)()
		header := protocol.Header{Type: protocol.TypeSync}
		err := d.socket.Send(&protocol.SyncFrame{Header: header, Cursors: cursors})
		for replayed := 0; err == nil; {
			var frame []byte
			switch frame, err = d.socket.Next(); {
			case wire.Is(frame, protocol.TypeMessage):
				replayed++
			case wire.Is(frame, protocol.TypeError):
				err = wire.Refusal(frame)
			case !wire.Is(frame, protocol.TypeSynced):
			case wire.HasMore(frame):
				err = d.socket.Send(&protocol.SyncFrame{Header: header, More: true})
			default:
				return wantEqual(replayed, want)
			}
		}
		return err
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantCount[T any](items iter.Seq2[T, error], want int) error {
	count := 0
	for _, err := range items {
		if count++; err != nil {
			return err
		}
	}
	return wantEqual(count, want)
}

func wantEqual(got, want int) error {
	if got != want {
		return fmt.Errorf("got %d items, not %d", got, want)
	}
	return nil
}
