//go:build cluster

package clustertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	east, west = launcher.HomeRegion, launcher.OtherRegion
	// patience bounds every wait, so that a hang fails with a message.
	patience = 90 * time.Second
	// shards is few enough to start quickly, and enough for each core to own several.
	shards = 16
)

// suite is what the tests share. They run one at a time, on the same keyspaces, each with
// new processes and a workspace of its own.
var suite struct {
	servicestest.Shared
	binary func() (string, error)
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "dunlin-clustertest-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	suite.binary = sync.OnceValues(func() (string, error) { return launcher.Build(context.Background(), dir) })
	m.Run()
	if err := suite.Close(); err != nil {
		panic(err)
	}
}

// cluster is a launched cluster, and a new workspace that may use both its regions.
type cluster struct {
	*launcher.Cluster
	t         *testing.T
	workspace string
}

// startCluster starts one on the shared Cassandra.
func startCluster(t *testing.T, configure ...func(*launcher.Options)) *cluster {
	return startClusterOn(t, suite.Cassandra(t), configure...)
}

func startClusterOn(t *testing.T, cassandra *services.Cassandra, configure ...func(*launcher.Options)) *cluster {
	options := launcher.Options{
		Dir:    filepath.Join(t.TempDir(), "cluster"),
		Binary: must(suite.binary())(t),
		Env: []string{
			"DUNLIN_CASSANDRA=" + strings.Join(cassandra.Addresses(), ","),
			fmt.Sprint("DUNLIN_SHARDS=", shards), "DUNLIN_RATE_LIMIT=0", "DUNLIN_DRAIN_TIME=2s",
		},
	}
	for _, change := range configure {
		change(&options)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience) // it may create the schema
	defer cancel()
	began := time.Now()
	c := &cluster{Cluster: must(launcher.Start(ctx, options))(t), t: t, workspace: rand.Text()}
	t.Cleanup(c.stop)
	check(t, c.AllowBothRegions(bounded(t), c.workspace))
	c.awaitHealth()
	t.Logf("the cluster started in %v", since(began))
	return c
}

// stop keeps the nodes' logs, which go test's -artifacts flag then saves.
func (c *cluster) stop() {
	for _, node := range c.Nodes {
		log, err := os.ReadFile(node.LogPath())
		if err := errors.Join(err, os.WriteFile(filepath.Join(c.t.ArtifactDir(), node.Name+".log"), log, 0o600)); err != nil {
			c.t.Error(err)
		}
		if c.t.Failed() {
			c.t.Logf("the log of %s ends:\n%s", node.Name, node.LogTail())
		}
	}
	check(c.t, c.Stop())
}

func (c *cluster) token(user string) string {
	return must(c.Token(protocol.Identity{Workspace: c.workspace, User: user}))(c.t)
}

// client returns a member's client that uses only this edge.
func (c *cluster) client(edge *launcher.Node, user string) *dunlin.Client {
	return must(dunlin.New(dunlin.Config{URL: edge.URL(), Token: c.token(user), StayOnURL: true}))(c.t)
}

func (c *cluster) admin(edge *launcher.Node) *dunlin.Client {
	return must(c.Admin(edge, c.workspace))(c.t)
}

// edgeIn returns a region's edge.
func (c *cluster) edgeIn(region string) *launcher.Node {
	if region == east {
		return c.Edges()[0]
	}
	return c.Edges()[1]
}

func (c *cluster) createChannel(id, region string, members ...string) {
	c.t.Helper()
	request := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: id, Region: region, Members: members}
	if created := must(c.admin(c.edgeIn(east)).CreateChannel(bounded(c.t), request))(c.t); created.Region != region {
		c.t.Fatalf("%s was created in %q, not %s", id, created.Region, region)
	}
}

func (c *cluster) history(edge *launcher.Node, channels ...string) Logs {
	c.t.Helper()
	logs, admin := Logs{}, c.admin(edge)
	for _, channel := range channels {
		for event, err := range admin.Events(bounded(c.t), channel, dunlin.EventQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
			check(c.t, err)
			logs[channel] = append(logs[channel], event)
		}
	}
	return logs
}

// awaitStatus waits until what edge reports satisfies want.
func (c *cluster) awaitStatus(edge *launcher.Node, what string, want func(protocol.Status) error) {
	c.t.Helper()
	await(c.t, what, func() error {
		status, err := c.Status(c.t.Context(), edge)
		if err != nil {
			return err
		}
		return want(status)
	})
}

// awaitHealth waits until every node serves, and every core has its share of shards.
func (c *cluster) awaitHealth() {
	c.t.Helper()
	check(c.t, c.AwaitServing(bounded(c.t)))
	c.awaitStatus(c.edgeIn(east), "every core to own shards", func(status protocol.Status) error {
		for _, core := range c.Cores() {
			if countShards(status, core) == 0 {
				return fmt.Errorf("%s owns none", core.Name)
			}
		}
		return nil
	})
}

// awaitSoleOwner waits until heir has taken over all the shards of its region.
func (c *cluster) awaitSoleOwner(heir *launcher.Node) {
	c.t.Helper()
	c.awaitStatus(c.edgeIn(heir.Region), heir.Name+" to own every shard", func(status protocol.Status) error {
		if owned := countShards(status, heir); owned != shards {
			return fmt.Errorf("it owns %d of %d", owned, shards)
		}
		return nil
	})
}

func countShards(status protocol.Status, core *launcher.Node) (count int) {
	for _, shard := range status.Shards {
		if shard.Owner == core.Name {
			count++
		}
	}
	return count
}

// await waits until condition, which says what is still missing, returns nil.
func await(t *testing.T, what string, condition func() error) {
	t.Helper()
	var missing error
	if process.Poll(bounded(t), func() (bool, error) { missing = condition(); return missing == nil, nil }) != nil {
		t.Fatalf("gave up waiting for %s: %v", what, missing)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives a call's result, and fails the test on its error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// bounded returns a context that ends with the test or its patience.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// every calls do at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
		}
	}
}

func since(moment time.Time) time.Duration { return time.Since(moment).Round(time.Millisecond) }
