package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// The channel long has the history, and crowd the members.
	long, crowd = "long", "crowd"
	// backlog is how many messages each of the reader's channels has.
	backlog    = 5
	setupCalls = 32
)

// size is how much a data set holds.
type size struct{ messages, channels, members int }

func (s size) String() string {
	return fmt.Sprintf("%d messages in a channel, %d channels of a user, %d members of a channel", s.messages, s.channels, s.members)
}

// dataSet is a server with data in it. The writer has sent every message. The reader is
// in many small channels and in no other, and the historian only in the long one.
type dataSet struct {
	size
	target                           *target.Target
	admin, writer, reader, historian *dunlin.Client
	// users are the crowd's members, but for the writer.
	users []string
	// socket is the reader's. It is dialled when it is first needed, since nothing reads it until then.
	socket *wire.Conn

	// middle is the message halfway through the long channel, and deepCursor and
	// memberCursor are pages halfway through their lists.
	middle                   protocol.Sent
	deepCursor, memberCursor string
	// starts gives the seq of each of the reader's channels before its messages.
	starts map[string]uint64
}

func message(channelID string) protocol.SendRequest {
	return protocol.SendRequest{ChannelID: channelID, Text: strings.Repeat("words ", 33)}
}

func newDataSet(t *target.Target, s size) (*dataSet, error) {
	d := &dataSet{size: s, target: t, users: target.Users(s.members), starts: map[string]uint64{}}
	var errs [4]error
	d.admin, errs[0] = t.Client("admin", protocol.RoleAdmin, 0)
	d.writer, errs[1] = t.Client("writer", protocol.RoleMember, 0)
	d.reader, errs[2] = t.Client("reader", protocol.RoleMember, 0)
	d.historian, errs[3] = t.Client("historian", protocol.RoleMember, 0)
	return d, errors.Join(errs[:]...)
}

func fill(ctx context.Context, t *target.Target, s size) (*dataSet, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	d, err := newDataSet(t, s)
	if err != nil {
		return nil, err
	}
	// Without the wait, a small set could be read from its shards' memory and a large one from storage.
	for _, step := range []func(context.Context) error{d.createChannels, d.sendMessages, d.target.AwaitHistory, d.findMiddles} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *dataSet) createChannels(ctx context.Context) error {
	if _, err := d.create(ctx, long, protocol.KindPrivate, "historian"); err != nil {
		return err
	}
	if err := d.createCrowd(ctx, crowd); err != nil {
		return err
	}
	return d.createSmall(ctx)
}

func (d *dataSet) createSmall(ctx context.Context) error {
	created := make([]protocol.Channel, d.channels)
	err := command.Each(ctx, d.channels, setupCalls, func(ctx context.Context, i int) (err error) {
		created[i], err = d.create(ctx, fmt.Sprintf("small-%d", i), protocol.KindGroup, "reader")
		return err
	})
	for _, channel := range created {
		d.starts[channel.ID] = channel.Seq
	}
	return err
}

// create makes a channel of the writer and the others.
func (d *dataSet) create(ctx context.Context, id string, kind protocol.Kind, others ...string) (protocol.Channel, error) {
	return d.admin.CreateChannel(ctx, protocol.CreateChannelRequest{ID: id, Kind: kind, Members: append(others, "writer")})
}

func (d *dataSet) createCrowd(ctx context.Context, id string) error {
	if _, err := d.create(ctx, id, protocol.KindPrivate); err != nil {
		return err
	}
	return errOf(target.AddMembers(ctx, d.admin, id, d.users))
}

func (d *dataSet) sendMessages(ctx context.Context) error {
	conn, err := d.writer.Connect(ctx, dunlin.Options{Transport: dunlin.WebSocket})
	if err != nil {
		return err
	}
	defer conn.Close()
	var sends []*dunlin.Pending
	enqueue := func(channelID string, count int) {
		for i := 0; i < count && err == nil; i++ {
			var send *dunlin.Pending
			send, err = conn.EnqueueWait(ctx, message(channelID))
			sends = append(sends, send)
		}
	}
	enqueue(long, d.messages)
	for id := range d.starts {
		enqueue(id, backlog)
	}
	for i := 0; i < len(sends) && err == nil; i++ {
		var sent protocol.Sent
		if sent, err = sends[i].Wait(ctx); i == d.messages/2 {
			d.middle = sent
		}
	}
	return err
}

func (d *dataSet) findMiddles(ctx context.Context) error {
	page, err := d.historian.MessagePage(ctx, long, dunlin.MessageQuery{Page: dunlin.Page{Limit: 1}, Latest: d.middle.TS})
	d.deepCursor = page.NextCursor
	for left := d.members / 2; left > 0 && err == nil; left -= protocol.MaxPageItems {
		var members protocol.MemberPage
		members, err = d.writer.MemberPage(ctx, crowd, dunlin.Page{Cursor: d.memberCursor, Limit: min(left, protocol.MaxPageItems)})
		d.memberCursor = members.NextCursor
	}
	return err
}
