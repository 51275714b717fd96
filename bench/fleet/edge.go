package main

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// edgeNode is an edge's side towards the cores. It counts what its clients would be sent.
type edgeNode struct {
	relay.Link
	number int
	gossip *gossip.Cluster
	uplink *uplink.Uplink

	lastSession                   atomic.Uint64
	messages, resyncs, dismissals atomic.Int64
}

func (f *fleet) startEdge(ctx context.Context, number int) (*edgeNode, error) {
	self := gossip.Node{Name: fmt.Sprintf("edge-%03d", number), Role: protocol.NodeEdge, Region: region}
	// These only give its gossip a real edge's size. Nothing dials them.
	host := self.Name + ".chat.example.com"
	self.Edge = protocol.Edge{URL: "https://" + host, WebSocketURL: "wss://" + host + protocol.ConnectPath, WebTransportURL: "https://" + host + ":443" + protocol.ConnectPath}
	credentials, err := f.credentialsOf(self)
	if err != nil {
		return nil, err
	}
	links, err := f.join(ctx, self, credentials)
	if err != nil {
		return nil, err
	}
	e := &edgeNode{number: number, gossip: links.Gossip, uplink: uplink.New(uplink.Config{Link: links, Grace: f.slowed(time.Second), GossipInterval: f.slowed(250 * time.Millisecond)})}
	e.Link = e.uplink.Connect(e)
	return e, nil
}

// crash stops the edge without a word.
func (e *edgeNode) crash() {
	e.gossip.Close()
	e.uplink.Close()
}

// user returns whose a session is: a user with no other, whose id is as long as a UUID.
func (e *edgeNode) user(id relay.SessionID) string {
	return fmt.Sprintf("user-%08d-%022d", e.number, id)
}

func (e *edgeNode) signIn(ctx context.Context) (relay.SessionID, error) {
	id, now := relay.SessionID(e.lastSession.Add(1)), time.Now()
	identity := protocol.Identity{Workspace: protocol.DefaultWorkspace, User: e.user(id), Role: protocol.RoleMember}
	_, err := e.Open(ctx, relay.Session{
		ID: id, Bearer: protocol.Bearer{Identity: identity, IssuedAt: now.Unix()},
		Hello: relay.Hello{Device: fmt.Sprintf("%026d", id)}, Opened: protocol.TSOf(now),
	})
	return id, err
}

// Deliver implements [relay.Edge].
func (e *edgeNode) Deliver(deliveries []relay.Delivery) {
	for _, delivery := range deliveries {
		count := func(frame protocol.FrameType) int64 {
			return int64(len(delivery.Sessions) * bytes.Count(delivery.Frames, []byte(`{"type":"`+frame+`"`)))
		}
		e.messages.Add(count(protocol.TypeMessage))
		e.resyncs.Add(count(protocol.TypeResync))
	}
}

// Disconnect implements [relay.Host].
func (e *edgeNode) Disconnect(relay.SessionID, error) { e.dismissals.Add(1) }
