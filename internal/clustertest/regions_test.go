//go:build cluster

package clustertest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestMessagesAreStoredOnlyInTheirRegion(t *testing.T) {
	c := startCluster(t)
	texts := map[string]string{east: rand.Text(), west: rand.Text()}
	for region, text := range texts {
		c.createChannel(region, region, "ann")
		for _, edge := range c.Edges() {
			must(c.client(edge, "ann").Send(bounded(t), protocol.SendRequest{ChannelID: region, Text: text}))(t)
			c.history(edge, region)
		}
	}
	c.awaitStatus(c.edgeIn(east), "every projection to finish", func(status protocol.Status) error {
		if i := slices.IndexFunc(status.Shards, func(shard protocol.ShardStatus) bool { return shard.LagCommits > 0 }); i >= 0 {
			return fmt.Errorf("one lags: %+v", status.Shards[i])
		}
		return nil
	})

	cql := openCQL(t, suite.Cassandra(t))
	for region, text := range texts {
		tables := tablesHolding(t, cql, text)
		if len(tables) == 0 {
			t.Errorf("the search cannot find the %s's message at all, so it proves nothing", region)
		}
		for _, table := range tables {
			if !strings.HasPrefix(table, c.Keyspace(region)+".") {
				t.Errorf("the %s's message is in %s", region, table)
			}
		}
	}
}

// tablesHolding searches every cell outside Cassandra's own keyspaces.
func tablesHolding(t *testing.T, cql *gocql.Session, text string) (tables []string) {
	t.Helper()
	for _, table := range must(cql.Query("SELECT keyspace_name, table_name FROM system_schema.tables").Iter().SliceMap())(t) {
		name := fmt.Sprint(table["keyspace_name"], ".", table["table_name"])
		if strings.HasPrefix(name, "system") {
			continue
		}
		rows := must(cql.Query("SELECT * FROM " + name).Iter().SliceMap())(t)
		if slices.ContainsFunc(rows, func(row map[string]any) bool { return bytes.Contains(fmt.Appendf(nil, "%s", row), []byte(text)) }) {
			tables = append(tables, name)
		}
	}
	return tables
}

// Each core has served the workspace, and so may remember its settings, before they change.
func TestSettingsBindOnEveryCore(t *testing.T) {
	c := startCluster(t)
	channels := slices.Concat(c.createChannels("c", east, 2, []string{"ann"}), c.createChannels("c", west, 1, []string{"ann"}))
	wantPosts := func(allowed bool) {
		t.Helper()
		for _, edge := range c.Edges() {
			for _, channel := range channels {
				_, err := c.client(edge, "ann").Send(bounded(t), protocol.SendRequest{ChannelID: channel, Text: "hello"})
				if allowed && err != nil || !allowed && !protocol.HasCode(err, protocol.CodeForbidden) {
					t.Errorf("with members_can_post %v, a send to %s through %s gave %v", allowed, channel, edge.Name, err)
				}
			}
		}
	}
	wantPosts(true)
	for _, edge := range c.Edges() {
		for _, allowed := range []bool{false, true} {
			must(c.admin(edge).UpdateSettings(bounded(t), protocol.SettingsUpdate{MembersCanPost: &allowed}))(t)
			wantPosts(allowed)
		}
	}
}
