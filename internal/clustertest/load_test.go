//go:build cluster

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// lurker is a member of every busy channel who never sends.
	lurker = "lurker"
	// acksForProgress is more than a window, so that progress is not one lucky batch.
	acksForProgress = sendWindow + 2
)

// mobility says whether a load's clients may leave their edge.
type mobility bool

const pinned, roaming mobility = false, true

// load is continuous traffic: on each edge, an SDK device on each transport and a raw one.
type load struct {
	*cluster
	ledger ledger
	// Every device sends to the busy channels. Only the raw devices are in the quiet ones,
	// whose last events are sent as a fault hits, so no later gap can reveal their loss.
	busy, quiet []string
	devices     []*device
	raws        []*rawDevice
	// newcomers join later and only listen, but must end with all of history too.
	newcomers []*rawDevice

	stopSending context.CancelFunc
	sending     sync.WaitGroup
}

// startLoad returns once every device has had sends acknowledged in every busy channel.
func (c *cluster) startLoad(moves mobility) *load {
	c.t.Helper()
	l := &load{cluster: c}
	var sdkUsers, rawUsers []string
	transports := []dunlin.Transport{dunlin.WebSocket, dunlin.WebTransport}
	for _, edge := range c.Edges() {
		rawUsers = append(rawUsers, "raw@"+edge.Region)
		for _, transport := range transports {
			sdkUsers = append(sdkUsers, string(transport)+"@"+edge.Region)
		}
	}
	everyone := slices.Concat(sdkUsers, rawUsers, []string{lurker})
	l.busy = slices.Concat(c.createChannels("busy", east, 6, everyone), c.createChannels("busy", west, 2, everyone))
	l.quiet = slices.Concat(c.createChannels("quiet", east, 12, rawUsers), c.createChannels("quiet", west, 4, rawUsers))

	for i, edge := range c.Edges() {
		edges := []*launcher.Node{edge}
		if moves == roaming {
			edges = append(edges, c.Edges()[1-i])
		}
		l.raws = append(l.raws, c.startRawDevice(rawUsers[i], &l.ledger, slices.Concat(l.busy, l.quiet), edges...))
		for j, transport := range transports {
			d := &device{t: c.t, user: sdkUsers[i*len(transports)+j], edge: edge, ledger: &l.ledger, got: newReceived(l.busy)}
			d.client = must(dunlin.New(dunlin.Config{URL: edge.URL(), Token: c.token(d.user), StayOnURL: moves == pinned}))(c.t)
			d.connect(transport)
			l.devices = append(l.devices, d)
		}
	}
	l.startSending()
	l.awaitProgress()
	return l
}

// createChannels returns ids that hold the region, for [regionOf]. They spread evenly over
// the region's cores, so that the loss of any core hits some.
func (c *cluster) createChannels(prefix, region string, count int, members []string) (ids []string) {
	c.t.Helper()
	status := must(c.Status(bounded(c.t), c.edgeIn(region)))(c.t)
	cores := slices.DeleteFunc(c.Cores(), func(core *launcher.Node) bool { return core.Region != region })
	for n := 0; len(ids) < count; n++ {
		id := fmt.Sprint(prefix, "-", region, "-", n)
		if c.ownerOf(status, id) == cores[len(ids)%len(cores)].Name {
			c.createChannel(id, region, members...)
			ids = append(ids, id)
		} else if n > 100*count {
			c.t.Fatalf("no channel falls on each core of %s: %+v", region, status.Shards)
		}
	}
	return ids
}

func regionOf(channel string) string { return strings.Split(channel, "-")[1] }

func (c *cluster) ownerOf(status protocol.Status, channel string) string {
	number := store.ChannelID{Workspace: c.workspace, ID: channel}.Shard(shards)
	for _, listed := range status.Shards {
		if listed.Region == regionOf(channel) && listed.Shard == number {
			return listed.Owner
		}
	}
	return ""
}

func (l *load) startSending() {
	ctx, stop := context.WithCancel(l.t.Context())
	l.stopSending = stop
	l.t.Cleanup(l.sending.Wait)
	for i, d := range l.devices {
		for _, channel := range l.busy {
			l.sending.Go(func() { d.keepSending(ctx, channel) })
		}
		if i == 0 || d.edge != l.devices[i-1].edge {
			l.sending.Go(func() { d.keepReading(ctx, l.busy) })
		}
	}
	for _, raw := range l.raws {
		turn := 0
		l.sending.Go(func() {
			every(ctx, sendInterval/3, func() {
				turn++
				raw.send(l.busy[turn%len(l.busy)])
			})
		})
	}
}

// inject causes a fault among the last sends to the quiet channels: half are on their way
// when it hits, and half follow at once. It returns when the fault began.
func (l *load) inject(fault func() error) time.Time {
	l.t.Helper()
	// Neighbours in the list are on different cores, so pairs go together.
	var before, after []string
	for i, channel := range l.quiet {
		if i/2%2 == 0 {
			before = append(before, channel)
		} else {
			after = append(after, channel)
		}
	}
	burst := func(channels []string) {
		for i, channel := range channels {
			l.raws[i/2%len(l.raws)].send(channel)
		}
	}
	sent := time.Now()
	burst(before)
	// It spins, because the rest of the burst is only milliseconds behind the first ack.
	for ctx := bounded(l.t); !slices.ContainsFunc(l.ledger.ackedSince(sent), func(send Send) bool { return slices.Contains(before, send.Channel) }); {
		check(l.t, ctx.Err())
	}
	began := time.Now()
	check(l.t, fault())
	burst(after)
	return began
}

// awaitProgress waits until new sends are acknowledged to every SDK device in every busy channel.
func (l *load) awaitProgress() {
	l.t.Helper()
	l.awaitProgressOf(func(*device, string) bool { return true })
}

func (l *load) awaitProgressOf(wanted func(d *device, channel string) bool) {
	l.t.Helper()
	began := time.Now()
	await(l.t, "sends to be acknowledged", func() error {
		acks := map[[2]string]int{}
		for _, send := range l.ledger.ackedSince(began) {
			acks[[2]string{send.User, send.Channel}]++
		}
		var stuck []error
		for _, d := range l.devices {
			for _, channel := range l.busy {
				if count := acks[[2]string{d.user, channel}]; wanted(d, channel) && count < acksForProgress {
					stuck = append(stuck, fmt.Errorf("%s has had %d in %s; its status is %+v", d.user, count, channel, d.conn.Status()))
				}
			}
		}
		return errors.Join(stuck...)
	})
}

// logStall logs the longest that an SDK device has waited for an ack since a moment.
func (l *load) logStall(fault string, moment time.Time) {
	l.t.Helper()
	sends, _ := l.ledger.snapshot()
	var longest time.Duration
	for _, send := range sends {
		if send.Stream == send.User && send.Acked.After(moment) {
			longest = max(longest, send.Acked.Sub(send.Began))
		}
	}
	l.t.Logf("after %s, sends stalled for at most %v", fault, longest.Round(time.Millisecond))
}

// verify needs a cluster with every node running. It ends the load once all is well again,
// and holds history, every read and every device to what was acknowledged.
func (l *load) verify() {
	l.t.Helper()
	l.awaitHealth()
	l.awaitProgress()
	l.stopSending()
	await(l.t, "the last acks", func() error {
		sends, _ := l.ledger.snapshot()
		if i := slices.IndexFunc(sends, func(send Send) bool { return send.Stream == send.User && send.Acked.IsZero() }); i >= 0 {
			return fmt.Errorf("%q in %s has none", sends[i].Text, sends[i].Channel)
		}
		return nil
	})
	l.sending.Wait()

	// A raw send that had no answer may still be stored, so history is read again until
	// the devices agree with it. Each reading must be right.
	var sends []Send
	var reads []Read
	turn := 0
	await(l.t, "every device to have all of history", func() error {
		turn++
		began := time.Now()
		history := l.history(l.Edges()[turn%2], slices.Concat(l.busy, l.quiet)...)
		sends, reads = l.ledger.snapshot()
		check(l.t, errors.Join(CheckHistory(history, ackedBefore(began, sends)), CheckReads(reads, sends)))
		var behind []error
		for _, d := range l.devices {
			behind = append(behind, whose(d.user, d.got.check(history)))
		}
		for _, raw := range slices.Concat(l.raws, l.newcomers) {
			behind = append(behind, whose(raw.user, raw.got.check(history)))
		}
		if turn == 1 {
			behind = append(behind, errors.New("history has been read through only one edge"))
		}
		return errors.Join(behind...)
	})
	l.t.Logf("checked %d sends, of which %d were acknowledged, and %d reads", len(sends), len(acknowledged(sends)), len(reads))
	for _, raw := range l.raws {
		l.t.Logf("%s: %d connections, %d resyncs, %d syncs", raw.user, raw.connects.Load(), raw.resyncs.Load(), raw.syncs.Load())
	}
}

// ackedBefore returns sends as they stood at a moment, with later acks left out.
func ackedBefore(moment time.Time, sends []Send) []Send {
	sends = slices.Clone(sends)
	for i := range sends {
		if sends[i].Acked.After(moment) {
			sends[i].Acked = time.Time{}
		}
	}
	return sends
}

func whose(user string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", user, err)
	}
	return nil
}

// awaitLastEvents waits until the raw devices have all of the quiet channels. Called before
// a fault is mended, it keeps the mending from making up for what the fault lost.
func (l *load) awaitLastEvents() {
	l.t.Helper()
	await(l.t, "the quiet channels' last events", func() error {
		edge := l.Edges()[slices.IndexFunc(l.Edges(), func(edge *launcher.Node) bool { return edge.Alive() })]
		history := l.history(edge, l.quiet...)
		for _, raw := range l.raws {
			cursors := raw.got.cursors()
			for channel, log := range history {
				if cursors[channel] < uint64(len(log)) {
					return fmt.Errorf("%s has %d of the %d in %s", raw.user, cursors[channel], len(log), channel)
				}
			}
		}
		return nil
	})
}
