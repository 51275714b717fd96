//go:build cluster

package clustertest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// sendInterval is the pace of each device in each channel.
	sendInterval = 150 * time.Millisecond
	// sendWindow is how many of those sends may wait for their ack.
	sendWindow = 4
	// readInterval is the pace of each edge's reader, and readTimeout its patience.
	readInterval = 100 * time.Millisecond
	readTimeout  = 3 * time.Second
)

// device is a user of the SDK.
type device struct {
	t    *testing.T
	user string
	// edge is where it first connects.
	edge   *launcher.Node
	client *dunlin.Client
	conn   *dunlin.Conn
	ledger *ledger
	got    *received
}

// connect opens the device's connection, and receives until the test ends.
func (d *device) connect(transport dunlin.Transport) {
	d.t.Helper()
	d.conn = must(d.client.Connect(bounded(d.t), dunlin.Options{
		Transport: transport, Resume: dunlin.Position{Cursors: d.got.cursors()}, MaxBackoff: time.Second,
	}))(d.t)
	var receiving sync.WaitGroup
	d.t.Cleanup(func() {
		receiving.Wait()
		d.conn.Close()
	})
	receiving.Go(func() {
		for {
			update, err := d.conn.Next(d.t.Context())
			if err != nil {
				d.failUnlessOver(err)
				return
			}
			switch update := update.(type) {
			case dunlin.Event:
				d.got.add(update.Event)
			case dunlin.Reset, dunlin.ChannelLost:
				d.t.Errorf("%s was handed %#v", d.user, update)
			}
		}
	})
}

// keepSending sends to a channel until ctx ends, and then waits for every answer.
func (d *device) keepSending(ctx context.Context, channel string) {
	type inFlight struct {
		*dunlin.Pending
		number int
	}
	window := make(chan inFlight, sendWindow)
	var answers sync.WaitGroup
	answers.Go(func() {
		for send := range window {
			if sent, err := send.Wait(d.t.Context()); err != nil {
				d.failUnlessOver(err)
			} else {
				d.ledger.ack(send.number, sent.Seq, sent.TS)
			}
		}
	})
	every(ctx, sendInterval, func() {
		number, request := d.ledger.begin(d.user, d.user, channel)
		if pending, err := d.conn.Enqueue(request); err != nil {
			d.failUnlessOver(err)
		} else {
			window <- inFlight{pending, number}
		}
	})
	close(window)
	answers.Wait()
}

// keepReading asks for the latest seq by the channel list and by history, until ctx ends.
// A read may fail while the cluster is hurt; one that is answered must be fresh.
func (d *device) keepReading(ctx context.Context, channels []string) {
	var reading sync.WaitGroup
	reading.Go(func() { every(ctx, 2*readInterval, func() { d.readList(ctx) }) })
	turn := 0
	every(ctx, readInterval, func() {
		turn++
		_ = d.readHistory(ctx, channels[turn%len(channels)])
	})
	reading.Wait()
}

func (d *device) readList(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	began := time.Now()
	page, _ := d.client.ChannelPage(ctx, dunlin.Page{})
	for _, channel := range page.Channels {
		d.ledger.read(Read{Route: "the list through " + d.edge.Name, Channel: channel.ID, Began: began, Seq: channel.Seq})
	}
}

func (d *device) readHistory(ctx context.Context, channel string) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	read := Read{Route: "history through " + d.edge.Name, Channel: channel, Began: time.Now()}
	page, err := d.client.MessagePage(ctx, channel, dunlin.MessageQuery{Page: dunlin.Page{Limit: 1}})
	if protocol.HasCode(err, protocol.CodeNotAMember) {
		d.t.Errorf("%s was told that it is not in %s", d.user, channel)
	}
	if err != nil {
		return err
	}
	if len(page.Messages) > 0 {
		read.Seq = page.Messages[0].Seq
	}
	d.ledger.read(read)
	return nil
}

func (d *device) failUnlessOver(err error) {
	if d.t.Context().Err() == nil {
		d.t.Errorf("%s: %v", d.user, err)
	}
}
