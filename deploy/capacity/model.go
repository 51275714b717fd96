package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	secondsADay, daysAYear = 86_400, 365
	micro, giga, tera      = 1e-6, 1e9, 1e12

	// heapGrowth is how far Go lets a heap grow past what is live.
	heapGrowth = 2
	// shardsForEachCore keeps rendezvous hashing's busiest core near the mean.
	shardsForEachCore           = 8
	fewestShards, largestShards = 32, 1024
	// tablesSeconds is how long a starting core waits for the edges' tables.
	tablesSeconds = 300

	keyDays, journalDays = 49.0 / 24, 3.0 / 24
	// A scheduled pass comes every passDays, and lets a channel be overdue by up to longestOverdue.
	passDays, longestOverdue = 0.25, 7
)

// plan is one region that carries the whole load. Rates are a second at the peak.
type plan struct {
	MessageBytes, PeakFactor, Sessions, Deliveries, Pings, SignIns float64

	Edges, EdgesByProcessor, EdgesByMemory, EdgesBySessions float64
	Cores, CoreProcessors, Shards, ShardWrites              float64
	// Every core pays these in full, however many there are.
	DirectoryGB, DirectoryProcessors, CatchUpSeconds float64

	CassandraByProcessor, Movers float64
	Chosen                       tier
	Tiers                        []tier
	Nodes, Links, GossipMB       float64
	// Limits are what more machines do not raise, the nearest first.
	Limits []limit
}

// tier is the storage that one setting of cold-after needs, after a year.
type tier struct{ Days, HotTB, NodesByDisk, Nodes, ColdTB float64 }

type limit struct {
	What string
	// Times is the multiple of the load at which it is reached.
	Times float64
}

func (in inputs) size() (plan, error) {
	var p plan
	busy := in.busy / 100
	p.MessageBytes = in.history * tera / daysAYear / in.messages
	p.PeakFactor = in.writes / (in.messages / secondsADay)
	p.Sessions = in.users * in.online / 100
	p.Deliveries, p.Pings = in.writes*in.deliveries, p.Sessions/in.keepAlive
	p.SignIns = in.users * in.signIns / secondsADay * p.PeakFactor

	// A session opens and closes, and each is announced to every core and acknowledged.
	changes, linkEnd := 2*p.SignIns, in.linkCopy/2
	byTransport := func(socket, quic float64) float64 { return socket + (quic-socket)*in.webTransport/100 }

	p.DirectoryGB = p.Sessions * in.directorySession * heapGrowth / giga
	p.DirectoryProcessors = changes * (2*linkEnd + in.catchUp) * micro
	p.CatchUpSeconds = p.Sessions * in.catchUp * micro
	p.CoreProcessors = (in.writes*in.coreSend*in.otherWork + (p.Deliveries+in.writes*in.requests)*linkEnd + p.SignIns*in.signIn) * micro
	free := in.coreProcessors*busy - p.DirectoryProcessors
	if free <= 0 || p.DirectoryGB > in.coreMemory {
		return p, fmt.Errorf("no number of such cores is enough: the directory alone takes %s busy processors and %s GB of each", rounded(p.DirectoryProcessors), rounded(p.DirectoryGB))
	}
	p.Cores = math.Ceil(p.CoreProcessors/free) + 1 // one may be restarting
	p.Shards = min(max(fewestShards, math.Exp2(math.Ceil(math.Log2(p.Cores*shardsForEachCore)))), largestShards)
	p.ShardWrites = in.writes / p.Shards

	edgeWork := in.writes*in.edgeSend*in.otherWork + (p.Deliveries+p.Pings)*byTransport(in.socketDelivery, in.quicDelivery) +
		(p.Deliveries+2*changes*p.Cores)*linkEnd + p.SignIns*in.signIn
	p.EdgesByProcessor = math.Ceil(edgeWork * micro / busy / in.edgeProcessors)
	p.EdgesByMemory = math.Ceil(p.Sessions * byTransport(in.socketSession, in.quicSession) * heapGrowth / giga / in.edgeMemory)
	p.EdgesBySessions = math.Ceil(p.Sessions / in.edgeSessions)
	p.Edges = max(p.EdgesByProcessor, p.EdgesByMemory, p.EdgesBySessions, 2)

	cassandraWork := in.writes * (in.cassandraSend*in.otherWork + in.requests*in.cassandraRequest) * in.replicas
	p.CassandraByProcessor = math.Ceil(cassandraWork * micro / busy / in.cassandraProcessors)
	p.Chosen = in.tier(p, in.coldAfter)
	for _, days := range []float64{1, 7, 30, 90, daysAYear} {
		p.Tiers = append(p.Tiers, in.tier(p, days))
	}
	p.Movers = math.Ceil(in.messages / secondsADay / in.moverRate / busy)

	p.Nodes = p.Edges + p.Cores + p.Movers
	p.Links, p.GossipMB = (p.Nodes-1)*p.Cores, p.Nodes*in.gossipPerNode/1000
	p.Limits = []limit{
		{"the directory fills a core's memory", in.coreMemory / p.DirectoryGB},
		{"keeping the directory takes all of a core's allowed processors", in.coreProcessors * busy / p.DirectoryProcessors},
		{"a starting core needs over 5 minutes to load the directory, so sessions must resync", tablesSeconds / p.CatchUpSeconds},
		{"a shard needs a whole processor", 1 / (p.ShardWrites * in.coreSend * in.otherWork * micro)},
	}
	slices.SortStableFunc(p.Limits, func(a, b limit) int { return cmp.Compare(a.Times, b.Times) })
	return p, nil
}

func (in inputs) tier(p plan, days float64) tier {
	hotDays := min(days+min(days/4, longestOverdue)+passDays, daysAYear)
	byteDays := (p.MessageBytes+in.rowBytes)*hotDays + in.keyBytes*keyDays + (p.MessageBytes+in.journalBytes)*journalDays
	t := tier{Days: days, HotTB: in.messages * byteDays * in.replicas / tera}
	t.NodesByDisk = math.Ceil(t.HotTB / in.cassandraDisk)
	t.Nodes = max(t.NodesByDisk, p.CassandraByProcessor, in.replicas)
	t.ColdTB = in.history * (1 - hotDays/daysAYear) * in.coldShare / 100
	return t
}
