package services

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// CassandraVersion is the release that is fetched.
const CassandraVersion = "5.0.9"

// CassandraDatacenter is the datacenter of every local node.
const CassandraDatacenter = "datacenter1"

var (
	//go:embed cassandra-pom.xml
	cassandraPOM []byte
	//go:embed cassandra-logback.xml
	cassandraLogback []byte
)

// CassandraOptions describe a Cassandra cluster. The zero value is one node that syncs
// its commit log before each acknowledgement.
type CassandraOptions struct {
	// Nodes is how many to run. Node N listens on 127.0.0.N.
	Nodes int
	// Settings are laid over each node's cassandra.yaml, in order.
	Settings []Settings
	// JVM holds further options for Java, which win over the defaults. Those favour a
	// quick start over peak speed; see FullSpeedJVM.
	JVM []string
	// Advertise, if set, is given the HOST:PORT where each node serves clients, and returns
	// the host at which they are told to find that port.
	Advertise func(address string) (host string)
}

// Cassandra is a cluster of real Cassandra nodes.
type Cassandra struct {
	Nodes []*CassandraNode
}

// CassandraNode is one of them.
type CassandraNode struct {
	*process.Process
	// Address is the HOST:PORT for clients.
	Address string
	// gossipAddress is how its peers name it in their logs.
	gossipAddress string
}

// NewCassandra finds Java, fetches Cassandra if need be, and prepares nodes that are not
// yet running.
func NewCassandra(ctx context.Context, options Options, cassandra CassandraOptions) (*Cassandra, error) {
	java, err := findJava(ctx)
	if err != nil {
		return nil, err
	}
	lib, err := options.fetchJars(ctx, "cassandra", CassandraVersion, cassandraPOM)
	if err != nil {
		return nil, err
	}
	ring, err := newRing(max(1, cassandra.Nodes))
	if err != nil {
		return nil, err
	}
	c := &Cassandra{}
	for i, host := range ring.hosts {
		name := fmt.Sprintf("cassandra-%d", i+1)
		dir, err := options.folder(name)
		if err != nil {
			return nil, err
		}
		own, clientHost := ring.settings(i), host
		if cassandra.Advertise != nil {
			clientHost = cassandra.Advertise(process.Address(host, ring.clientPort))
			own["broadcast_rpc_address"] = clientHost
		}
		// JSON is YAML.
		settings, err := json.MarshalIndent(own.with(cassandra.Settings), "", "  ")
		if err != nil {
			return nil, err
		}
		if err := errors.Join(
			os.WriteFile(filepath.Join(dir, "cassandra.yaml"), settings, 0o600),
			os.WriteFile(filepath.Join(dir, "logback.xml"), cassandraLogback, 0o600),
			os.MkdirAll(filepath.Join(dir, "triggers"), 0o700),
		); err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, &CassandraNode{
			Address:       process.Address(clientHost, ring.clientPort),
			gossipAddress: process.Address(host, ring.gossipPort),
			Process: process.New(process.Command{
				Name: name, Path: java, Args: cassandraArguments(lib, dir, cassandra.JVM), Dir: options.Dir, Detach: options.Detach,
			}),
		})
	}
	return c, nil
}

// Addresses returns each node's HOST:PORT for clients.
func (c *Cassandra) Addresses() []string {
	var addresses []string
	for _, node := range c.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// Start starts each node that is not running, on the data and ports that it had, and
// returns once those serve and see all their peers. After an error, call Kill.
func (c *Cassandra) Start(ctx context.Context) error {
	var started []*CassandraNode
	for _, node := range c.Nodes {
		if node.Alive() {
			continue
		}
		if err := node.Start(); err != nil {
			return err
		}
		started = append(started, node)
	}
	for _, node := range started {
		if err := c.awaitServing(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cassandra) awaitServing(ctx context.Context, node *CassandraNode) error {
	awaited := []string{"Startup complete"}
	for _, peer := range c.Nodes {
		if peer != node {
			awaited = append(awaited, "/"+peer.gossipAddress+" is now UP", "/"+peer.gossipAddress+" state NORMAL, token")
		}
	}
	for _, text := range awaited {
		if err := node.AwaitOutput(ctx, text); err != nil {
			return err
		}
	}
	return node.CheckLoopback()
}

// AwaitSuperuser returns once a new cluster has made the role that PasswordLogin names,
// which happens shortly after it first serves.
func (c *Cassandra) AwaitSuperuser(ctx context.Context) error {
	return c.Nodes[0].AwaitOutput(ctx, "Created default superuser role")
}

// Kill ends every node at once, as a crash would. Their data stays.
func (c *Cassandra) Kill() error {
	var errs []error
	for _, node := range c.Nodes {
		errs = append(errs, node.Kill())
	}
	return errors.Join(errs...)
}
