//go:build cluster

package clustertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/netfault"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestGossipLocatesSessionsThatWereNotAnnounced(t *testing.T) {
	var silenced atomic.Bool
	gossip := func(netfault.Direction) netfault.Condition { return netfault.Condition{Cut: silenced.Load()} }
	c := startCluster(t, func(options *launcher.Options) {
		options.Configure = func(node *launcher.Node) {
			node.GossipAdvertise = startProxy(t, node.Gossip, func(netfault.Path) netfault.Hop { return gossip })
			if node.Role == protocol.NodeEdge {
				node.Flags = []string{"--drop-announcements"}
			}
		}
	})
	channels := slices.Concat(c.createChannels("c", east, 2, []string{"ann", "bob"}), c.createChannels("c", west, 1, []string{"ann", "bob"}))

	// Without gossip too, nothing tells the cores of a session, so it cannot become ready.
	silenced.Store(true)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if conn, err := c.client(c.edgeIn(east), "bob").Connect(brief, dunlin.Options{Transport: dunlin.WebSocket}); err == nil {
		conn.Close()
		t.Fatal("a session became ready with no gossip, so it was announced after all")
	}
	silenced.Store(false)

	var listeners []*rawDevice
	for _, edge := range c.Edges() {
		listeners = append(listeners, c.startRawDevice("bob", &ledger{}, channels, edge))
	}
	c.awaitStatus(c.edgeIn(east), "every core to know both sessions", func(status protocol.Status) error {
		for _, node := range status.Nodes {
			if node.Role == protocol.NodeCore && node.Sessions != len(listeners) {
				return fmt.Errorf("%s knows %d", node.Name, node.Sessions)
			}
		}
		return nil
	})

	for _, channel := range channels {
		must(c.client(c.edgeIn(east), "ann").Send(bounded(t), protocol.SendRequest{ChannelID: channel, Text: "found you"}))(t)
	}
	history := c.history(c.edgeIn(east), channels...)
	for _, listener := range listeners {
		await(t, "the messages", func() error { return listener.got.check(history) })
		if syncs := listener.syncs.Load(); syncs != 1 {
			t.Errorf("a device synced %d times, so the messages may not have come live", syncs)
		}
	}
}

func TestSDKPicksTheNearerEdge(t *testing.T) {
	var slow atomic.Pointer[launcher.Node]
	var delayed atomic.Int64
	c := startCluster(t, func(options *launcher.Options) {
		options.Configure = func(node *launcher.Node) {
			if node.Role != protocol.NodeEdge {
				return
			}
			via := func(netfault.Direction) netfault.Condition {
				if slow.Load() != node {
					return netfault.Condition{}
				}
				delayed.Add(1)
				return netfault.Condition{Delay: 50 * time.Millisecond} // each way
			}
			node.Advertise = startProxy(t, node.Listen, func(netfault.Path) netfault.Hop { return via })
		}
	})
	c.createChannel("general", east, "ann")

	// Each edge is the far one in turn, and is the only one that the client is told of.
	for i, far := range c.Edges() {
		slow.Store(far)
		for _, transport := range []dunlin.Transport{dunlin.Auto, dunlin.WebSocket, dunlin.WebTransport} {
			delayed.Store(0)
			client := must(dunlin.New(dunlin.Config{URL: "http://" + far.Advertise, Token: c.token("ann")}))(t)
			conn := must(client.Connect(bounded(t), dunlin.Options{Transport: transport}))(t)
			t.Cleanup(conn.Close)
			must(conn.Send(bounded(t), protocol.SendRequest{ChannelID: "general", Text: "hello"}))(t)
			if got, want := conn.Status().Edge.Name, c.Edges()[1-i].Name; got != want || delayed.Load() == 0 {
				t.Errorf("over %s, with %d packets to %s delayed, the SDK chose %q; want %s", transport, delayed.Load(), far.Name, got, want)
			}
			conn.Close()
		}
	}
}

func TestOneKeyThroughTwoEdgesGivesOneMessage(t *testing.T) {
	const keys = 20
	c := startCluster(t)
	channels := slices.Concat(c.createChannels("c", east, 2, []string{"ann"}), c.createChannels("c", west, 1, []string{"ann"}))
	var clients []*dunlin.Client
	for _, edge := range c.Edges() {
		clients = append(clients, c.client(edge, "ann"))
	}
	// sendAll sends each key through both edges at once, and returns the answers by edge.
	sendAll := func(channel string) (answers [2][keys]protocol.Sent) {
		ctx := bounded(t)
		var sending sync.WaitGroup
		for key := range keys {
			for edge, client := range clients {
				sending.Go(func() {
					var err error
					request := protocol.SendRequest{ChannelID: channel, Text: fmt.Sprint("through edge ", edge), IdempotencyKey: fmt.Sprint("key-", key)}
					if answers[edge][key], err = client.Send(ctx, request); err != nil {
						t.Error(err)
					}
				})
			}
		}
		sending.Wait()
		return answers
	}

	first := map[string][2][keys]protocol.Sent{}
	for _, channel := range channels {
		if first[channel] = sendAll(channel); first[channel][0] != first[channel][1] {
			t.Errorf("the edges gave different messages for the same keys: %v", first[channel])
		}
	}
	// A new owner has seen none of the keys.
	check(t, c.Cores()[0].Kill())
	for _, channel := range channels {
		if again := sendAll(channel); again != first[channel] {
			t.Errorf("after a takeover the keys gave %v, and before it %v", again, first[channel])
		}
		if events := len(c.history(c.edgeIn(west), channel)[channel]); events != 1+keys {
			t.Errorf("%s has %d events, want its creation and %d messages", channel, events, keys)
		}
	}
	c.awaitSoleOwner(c.Cores()[1])
}
