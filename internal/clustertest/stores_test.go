//go:build cluster

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestCassandraKilledAndRestarted(t *testing.T) {
	cassandra := suite.Cassandra(t)
	l := startCluster(t).startLoad(pinned)
	killed := l.inject(cassandra.Kill)
	down := time.Now()
	if err := l.devices[0].readHistory(t.Context(), l.busy[0]); err == nil {
		t.Error("history was read with no Cassandra to check the fence")
	}
	if acked := l.ledger.ackedSince(down); len(acked) > 0 {
		t.Errorf("with no Cassandra, %d sends were acknowledged, such as %+v", len(acked), acked[0])
	}
	check(t, cassandra.Start(bounded(t)))
	t.Logf("Cassandra was down for %v", since(killed))
	l.awaitProgress()
	l.logStall("kill -9 of Cassandra", killed)

	// New cores know only what Cassandra kept.
	l.awaitLastEvents()
	for _, core := range l.Cores() {
		check(t, core.Kill())
	}
	for _, core := range l.Cores() {
		check(t, core.Start())
	}
	l.verify()
}

// The second node to die leaves a quorum that includes the first, which missed writes.
func TestOneOfThreeCassandraNodesDown(t *testing.T) {
	check(t, suite.Close()) // a fourth node would only compete for the machine
	cassandra := servicestest.Cassandra(t, services.CassandraOptions{Nodes: 3})
	l := startClusterOn(t, cassandra).startLoad(pinned)
	var replication map[string]string
	cql := openCQL(t, cassandra)
	check(t, cql.Query("SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?", l.Keyspace(east)).Scan(&replication))
	cql.Close()
	if replication[services.CassandraDatacenter] != "3" {
		t.Fatalf("the replication is %v, want three copies", replication)
	}
	for _, node := range cassandra.Nodes[:2] {
		check(t, cassandra.Start(bounded(t)))
		l.awaitProgress()
		killed := l.inject(node.Kill)
		l.awaitProgress()
		l.logStall("kill -9 of "+node.Name, killed)
	}
	l.verify()
}

func TestRedisFlushedAndKilled(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	reader := l.client(l.edgeIn(west), lurker)
	cursors := map[string]uint64{}
	// Each step reads further, so that a cursor from before it would be wrong.
	readOn := func() {
		t.Helper()
		for _, channel := range must(reader.ChannelPage(bounded(t), dunlin.Page{}))(t).Channels {
			cursors[channel.ID] = channel.Seq
			must(reader.SendReceipt(bounded(t), channel.ID, protocol.ReceiptRequest{Seq: channel.Seq, Status: protocol.StatusRead}))(t)
		}
		l.awaitProgress()
		check(t, checkBadges(bounded(t), reader, cursors, len(l.busy)))
	}
	awaitCached := func() {
		t.Helper()
		await(t, "the cores to use Redis", func() error {
			keys, err := l.Redis.CountKeys()
			if err == nil && keys == 0 {
				return errors.New("it is empty")
			}
			return err
		})
	}

	readOn()
	for _, fault := range []struct {
		name        string
		cause, mend func() error
	}{
		{"a flush of Redis", l.Redis.Flush, func() error { return nil }},
		{"a pause of Redis", l.Redis.Pause, l.Redis.Resume},
		{"kill -9 of Redis", l.Redis.Kill, func() error { return l.Redis.Start(bounded(t)) }},
	} {
		awaitCached()
		began := l.inject(fault.cause)
		check(t, checkBadges(bounded(t), reader, cursors, len(l.busy)))
		readOn()
		l.logStall(fault.name, began)
		check(t, fault.mend())
		check(t, checkBadges(bounded(t), reader, cursors, len(l.busy)))
	}
	awaitCached()
	l.verify()
}

// checkBadges checks the channel list of a user who never sends, in channels where every
// event after the cursor is a message.
func checkBadges(ctx context.Context, reader *dunlin.Client, cursors map[string]uint64, channels int) error {
	page, err := reader.ChannelPage(ctx, dunlin.Page{})
	if err != nil {
		return err
	}
	if len(page.Channels) != channels {
		return fmt.Errorf("the list has %d channels, want %d; missing regions: %v", len(page.Channels), channels, page.MissingRegions)
	}
	for _, channel := range page.Channels {
		if cursor := cursors[channel.ID]; channel.LastReadSeq != cursor || channel.UnreadCount != channel.Seq-cursor {
			return fmt.Errorf("%s at seq %d is read to %d with %d unread, want read to %d", channel.ID, channel.Seq, channel.LastReadSeq, channel.UnreadCount, cursor)
		}
	}
	return nil
}

// openCQL returns a session that looks at Cassandra behind the cores' backs.
func openCQL(t *testing.T, cassandra *services.Cassandra) *gocql.Session {
	t.Helper()
	config := gocql.NewCluster(cassandra.Addresses()...)
	config.ProtoVersion = 4
	session := must(config.CreateSession())(t)
	t.Cleanup(session.Close)
	return session
}
