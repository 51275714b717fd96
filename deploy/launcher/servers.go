package launcher

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
)

// maxReplication is how many copies a local Cassandra keeps if it has that many nodes.
const maxReplication = 3

// server is something that the cores depend on, ready to be started.
type server struct {
	title, address string
	processes      []*process.Process
	start          func(context.Context) error
}

// Servers returns the processes that the launcher runs besides the nodes.
func (c *Cluster) Servers() []*process.Process {
	var processes []*process.Process
	for _, server := range c.servers {
		processes = append(processes, server.processes...)
	}
	return processes
}

// startServers fetches all that is missing before it starts any, and starts them side by side.
func (c *Cluster) startServers(ctx context.Context) error {
	for _, plan := range []func(context.Context) error{c.planRedis, c.planCassandra, c.planS3, c.planSearch, c.planKafka} {
		if err := plan(ctx); err != nil {
			return err
		}
	}
	starts, ctx := errgroup.WithContext(ctx)
	for _, server := range c.servers {
		c.say("Starting %s on %s.", server.title, server.address)
		starts.Go(func() error { return server.start(ctx) })
	}
	return starts.Wait()
}

func (c *Cluster) planRedis(ctx context.Context) (err error) {
	if c.env[envRedis] != "" {
		return nil
	}
	if c.Redis, err = services.NewRedis(ctx, c.serviceOptions()); err != nil {
		return err
	}
	c.env[envRedis] = c.Redis.URL()
	c.servers = append(c.servers, server{"Redis", c.Redis.Address, []*process.Process{c.Redis.Process}, c.Redis.Start})
	return nil
}

func (c *Cluster) planCassandra(ctx context.Context) (err error) {
	if c.env[envCassandra] == "" {
		if c.Cassandra, err = services.NewCassandra(ctx, c.serviceOptions(), c.options.Cassandra); err != nil {
			return err
		}
		c.env[envCassandra] = strings.Join(c.Cassandra.Addresses(), ",")
		ring := server{title: "Cassandra", address: c.env[envCassandra], start: c.Cassandra.Start}
		for _, node := range c.Cassandra.Nodes {
			ring.processes = append(ring.processes, node.Process)
		}
		c.servers = append(c.servers, ring)
	}
	nodes := len(strings.Split(c.env[envCassandra], ","))
	c.env[envReplication] = cmp.Or(c.env[envReplication], strconv.Itoa(min(nodes, maxReplication)))
	return nil
}

func (c *Cluster) planS3(ctx context.Context) (err error) {
	if !c.options.Files || c.env[envS3] != "" {
		return nil
	}
	if c.S3, err = services.NewS3(ctx, c.serviceOptions()); err != nil {
		return err
	}
	c.env[envS3], c.env[envS3AccessKey], c.env[envS3SecretKey] = c.S3.URL(), c.S3.AccessKey, c.S3.SecretKey
	c.servers = append(c.servers, server{"SeaweedFS", c.S3.Address, []*process.Process{c.S3.Process}, c.startS3})
	return nil
}

func (c *Cluster) startS3(ctx context.Context) error {
	if err := c.S3.Start(ctx); err != nil {
		return err
	}
	for _, region := range []string{HomeRegion, OtherRegion} {
		if err := c.S3.MakeBucket(ctx, c.env.bucket(region)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) planSearch(ctx context.Context) (err error) {
	if c.options.Search == nil || c.env[envElasticsearch] != "" {
		return nil
	}
	if c.Search, err = services.NewSearch(ctx, c.serviceOptions(), *c.options.Search); err != nil {
		return err
	}
	c.env[envElasticsearch] = c.Search.URL()
	c.servers = append(c.servers, server{c.Search.Title, c.Search.Address, []*process.Process{c.Search.Process}, c.Search.Start})
	return nil
}

func (c *Cluster) planKafka(ctx context.Context) (err error) {
	if !c.options.Kafka || c.env[envKafka] != "" {
		return nil
	}
	if c.Kafka, err = services.NewKafka(ctx, c.serviceOptions()); err != nil {
		return err
	}
	c.env[envKafka] = c.Kafka.Address
	c.servers = append(c.servers, server{"Kafka", c.Kafka.Address, []*process.Process{c.Kafka.Process}, c.Kafka.Start})
	return nil
}
