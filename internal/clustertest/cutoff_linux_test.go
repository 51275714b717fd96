//go:build cluster

package clustertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// An acknowledged event is lost on its way to the far edge, and nothing follows it.
func TestLastEventLostOnALink(t *testing.T) {
	for name, ownerDies := range map[string]bool{"the link breaks": false, "the owner dies too": true} {
		t.Run(name, func(t *testing.T) {
			network := &partition{t: t}
			c := startCluster(t, network.install)
			channels := c.createChannels("c", east, 1, []string{"ann", "bob"})
			bob := c.startRawDevice("bob", &ledger{}, channels, c.edgeIn(west))

			network.cut.Store(true)
			sent := must(c.client(c.edgeIn(east), "ann").Send(bounded(t), protocol.SendRequest{ChannelID: channels[0], Text: "the last"}))(t)
			history := c.history(c.edgeIn(east), channels...)
			if ownerDies {
				check(t, c.Cores()[0].Kill())
				c.awaitSoleOwner(c.Cores()[1])
			}
			if bob.got.cursors()[channels[0]] >= sent.Seq {
				t.Fatal("the event crossed the cut")
			}
			network.resets.Add(1)
			network.cut.Store(false)
			await(t, "the last event", func() error { return bob.got.check(history) })
			t.Logf("it took %d connections and %d resyncs", bob.connects.Load(), bob.resyncs.Load())
		})
	}
}

// One cut shows both cases: the east loses a region, and the west the workspace's home.
func TestRegionCutOff(t *testing.T) {
	network := &partition{t: t}
	l := startCluster(t, network.install).startLoad(pinned)
	sameSide := func(d *device, channel string) bool { return d.edge.Region == regionOf(channel) }

	began := l.inject(func() error { network.cut.Store(true); return nil })
	cut := time.Now()
	l.awaitProgressOf(sameSide)
	t.Logf("each side's own channels were seen to carry on %v after the cut", since(began))
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitMissing(near, far)
	}
	// The cut outlasts gossip's doubt, so that each side has buried the other.
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitStatus(l.edgeIn(near), "gossip to give up on the "+far, func(status protocol.Status) error {
			if i := slices.IndexFunc(status.Nodes, func(node protocol.NodeStatus) bool { return node.Region == far }); i >= 0 {
				return fmt.Errorf("it has %+v", status.Nodes[i])
			}
			return nil
		})
	}
	l.awaitProgressOf(sameSide)
	for near, far := range map[string]string{east: west, west: east} {
		l.awaitMissing(near, far)
	}
	for _, send := range l.ledger.ackedSince(cut) {
		if !strings.HasSuffix(send.User, "@"+regionOf(send.Channel)) {
			t.Fatalf("a send crossed the cut: %+v", send)
		}
	}

	network.cut.Store(false)
	healed := time.Now()
	l.awaitProgress()
	t.Logf("every send was flowing again %v after the cut was mended", since(healed))
	l.verify()
}

// awaitMissing waits until, through the near edge, the channel list and a new device's sync
// give the near region's channels and name the far region.
func (l *load) awaitMissing(near, far string) {
	l.t.Helper()
	local := slices.DeleteFunc(slices.Clone(l.busy), func(channel string) bool { return regionOf(channel) != near })
	await(l.t, "the list in the "+near+" to name the "+far, func() error {
		page, err := l.client(l.edgeIn(near), lurker).ChannelPage(bounded(l.t), dunlin.Page{})
		var listed []string
		for _, channel := range page.Channels {
			listed = append(listed, channel.ID)
		}
		if !slices.Equal(page.MissingRegions, []string{far}) || !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(local))) {
			return errors.Join(err, fmt.Errorf("it has %v, and names %v", listed, page.MissingRegions))
		}
		return nil
	})
	newcomer := l.startRawDevice(lurker, &l.ledger, l.busy, l.edgeIn(near))
	l.newcomers = append(l.newcomers, newcomer)
	if missing := *newcomer.missing.Load(); !slices.Equal(missing, []string{far}) {
		l.t.Errorf("a sync in the %s names %v, want the %s", near, missing, far)
	}
	for channel, cursor := range newcomer.got.cursors() {
		if (cursor > 0) != slices.Contains(local, channel) {
			l.t.Errorf("a sync in the %s gave %d events of %s", near, cursor, channel)
		}
	}
}
