package main

import (
	"fmt"
	"math"
)

// inputs are in the units that [inputs.describe] gives.
type inputs struct {
	users, messages, writes, history float64

	online, signIns, deliveries, webTransport, keepAlive, otherWork, requests, busy float64
	edgeProcessors, edgeMemory, edgeSessions, coreProcessors, coreMemory            float64
	cassandraProcessors, cassandraDisk, replicas, coldAfter                         float64

	edgeSend, coreSend, cassandraSend, cassandraRequest                   float64
	socketDelivery, quicDelivery, linkCopy, signIn                        float64
	socketSession, quicSession, directorySession, catchUp                 float64
	rowBytes, keyBytes, journalBytes, coldShare, moverRate, gossipPerNode float64
}

// figure is one input.
type figure struct {
	Value           *float64
	Flag            string
	preset          float64
	Meaning, Source string
}

type group struct {
	// Basis says how far its figures can be trusted.
	Basis   string
	Figures []figure
}

func (f figure) check() error {
	switch value := *f.Value; {
	case f.Flag == "webtransport" && value == 0:
	case !(value > 0) || math.IsInf(value, 0):
		return fmt.Errorf("-%s must be a number above zero", f.Flag)
	case value > 100 && f.Meaning[0] == '%':
		return fmt.Errorf("-%s must be at most 100", f.Flag)
	}
	return nil
}

func (in *inputs) describe() []group {
	const (
		peak  = "`cluster`: its share of a processor at 8,500 a second"
		disk  = "`cluster -parts disk`"
		fleet = "`fleet`"
		few   = "`fleet -edges 4 -sessions 5000`"
	)
	return []group{
		{"The target", []figure{
			{&in.users, "users", 100e6, "daily users", ""},
			{&in.messages, "messages", 5e9, "messages a day", ""},
			{&in.writes, "writes", 175_000, "writes a second in a region, at the peak", ""},
			{&in.history, "history", 730, "TB of history a year", ""},
		}},
		{"Assumed", []figure{
			{&in.online, "online", 25, "% of daily users who are connected at the peak", ""},
			{&in.signIns, "sign-ins", 10, "connections that a user makes in a day", ""},
			{&in.deliveries, "deliveries", 10, "connected recipients of a message, each on another edge", ""},
			{&in.webTransport, "webtransport", 50, "% of sessions on WebTransport", ""},
			{&in.keepAlive, "keep-alive", 15, "seconds between a session's pings, which each cost a delivery", "the SDK's default"},
			{&in.otherWork, "other-work", 2, "times a send's cost, to allow for receipts, reads and presence", ""},
			{&in.requests, "requests", 3, "Cassandra requests to project a message", "the most: it is alone in its channel"},
			{&in.busy, "busy", 50, "% of processors that are busy at the peak", ""},
			{&in.edgeProcessors, "edge-processors", 8, "processors in an edge", ""},
			{&in.edgeMemory, "edge-memory", 32, "GB in an edge", ""},
			{&in.edgeSessions, "edge-sessions", 125_000, "sessions that may reconnect when an edge dies", ""},
			{&in.coreProcessors, "core-processors", 16, "processors in a core", ""},
			{&in.coreMemory, "core-memory", 64, "GB in a core", ""},
			{&in.cassandraProcessors, "cassandra-processors", 16, "processors in a Cassandra node", ""},
			{&in.cassandraDisk, "cassandra-disk", 2, "TB of live data on one", "leave as much again to compact"},
			{&in.replicas, "replicas", 3, "copies in Cassandra", "the default"},
			{&in.coldAfter, "cold-after", 30, "days until history is cold", "the default"},
		}},
		{"Measured", []figure{
			{&in.edgeSend, "edge-send", 42, "µs of the edges for a send", peak},
			{&in.coreSend, "core-send", 80, "µs of the cores for a send", "the same"},
			{&in.cassandraSend, "cassandra-send", 76, "µs of one replica for a send", "the same"},
			{&in.cassandraRequest, "cassandra-request", 350, "µs of one replica for a further request, at most", "`cluster`: 5,700 conditional inserts a second on two processors"},
			{&in.socketDelivery, "socket-delivery", 8.5, "µs for a lone delivery by WebSocket", "`compare`: `channel`"},
			{&in.quicDelivery, "quic-delivery", 140, "µs for one by WebTransport", "`transports`, at its lowest rate"},
			{&in.linkCopy, "link-copy", 36, "µs for a lone message on a link, half at each end", fleet},
			{&in.signIn, "sign-in", 162, "µs to sign in and sync, without TLS; counted for the edge and the core", "`compare`: `reconnect`"},
			{&in.socketSession, "socket-session", 8_770, "bytes for a WebSocket session, without TLS", "`compare`: `idle`, the whole process"},
			{&in.quicSession, "quic-session", 114_688, "bytes for a WebTransport session", "`transports`"},
			{&in.directorySession, "directory-session", 523, "bytes of every core's heap for a session", few},
			{&in.catchUp, "catch-up", 7, "µs for a core to learn of a session", few + "; runs gave 4 to 9"},
			{&in.rowBytes, "row-bytes", 43, "bytes that a replica adds to a message in `events` and `state`", disk + ": 243 for 200 of text"},
			{&in.keyBytes, "key-bytes", 35, "bytes of its idempotency key, for 49 hours", disk},
			{&in.journalBytes, "journal-bytes", 64, "bytes added to its copy in the journal, for 3 hours", disk},
			{&in.coldShare, "cold-share", 30, "% of its size that a message takes in a cold file", "`tiering`, on a real chat log"},
			{&in.moverRate, "mover-rate", 28_400, "messages a second that a tiering node moves", "`routes -cluster`"},
			{&in.gossipPerNode, "gossip", 44, "kB of gossip that a node sends a second, among 200", fleet},
		}},
	}
}
