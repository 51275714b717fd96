// Package launcher runs a whole Dunlin cluster on loopback: two regions with an edge and a
// tiering node in each, two cores in the first and one in the second, on real Cassandra and
// Redis, and if asked with real servers for files and search.
//
// Invariant: all that a cluster has is in one folder, with a record of each process, so
// [Stop] leaves nothing behind however the start ended.
package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/internal/token"
)

// The regions. Workspaces start in HomeRegion.
const (
	HomeRegion  = "east"
	OtherRegion = "west"
)

// Options describe a cluster. Only Dir is required.
type Options struct {
	// Dir is the cluster's folder. It must be new, empty, or an earlier cluster's.
	Dir string
	// Binary is the dunlin program. If it is empty, the launcher builds one.
	Binary string
	// Env holds NAME=VALUE pairs, of which the nodes get the DUNLIN_* ones, less those
	// that [Ignored] lists. DUNLIN_TOKEN_SECRET sets the secret. DUNLIN_CASSANDRA,
	// DUNLIN_REDIS, DUNLIN_S3_ENDPOINT, DUNLIN_ELASTICSEARCH and DUNLIN_KAFKA name servers
	// that already run, in place of the launcher's own.
	Env []string
	// Cassandra describes the launcher's own Cassandra.
	Cassandra services.CassandraOptions
	// Files adds SeaweedFS, with a bucket for each region.
	Files bool
	// Search, if set, adds a search server, and Kafka a broker between it and the cores.
	Search *services.SearchOptions
	Kafka  bool
	// Configure, if set, may change each node before any starts.
	Configure func(*Node)
	// Detach lets the cluster outlive this process.
	Detach bool
	// Progress, if set, is told of each slow step.
	Progress io.Writer
}

// Cluster is a running cluster. Its methods that start or stop processes are not safe
// for concurrent use.
type Cluster struct {
	Dir         string
	Binary      string
	TokenSecret string
	// Nodes lists the cores, the home region's first, then the tiering nodes, then the edges.
	Nodes []*Node
	// Each of these is nil unless the launcher runs it.
	Cassandra *services.Cassandra
	Redis     *services.Redis
	S3        *services.S3
	Search    *services.Search
	Kafka     *services.Kafka

	options Options
	env     environment
	servers []server
}

// Start returns once the cluster serves and the default workspace may use both regions.
// If it fails, it leaves nothing behind.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if err := process.Supported(); err != nil {
		return nil, err
	}
	c := &Cluster{options: options, env: newEnvironment(options.Env)}
	c.TokenSecret = cmp.Or(c.env[envTokenSecret], rand.Text()+rand.Text())
	if len(c.TokenSecret) < token.MinSecretBytes {
		return nil, fmt.Errorf("%s has %d bytes: use %d or more", envTokenSecret, len(c.TokenSecret), token.MinSecretBytes)
	}
	c.env[envTokenSecret] = c.TokenSecret

	folder, err := lockFolder(ctx, options.Dir)
	if err != nil {
		return nil, err
	}
	defer folder.unlock()
	if err := folder.claim(); err != nil {
		return nil, err
	}
	c.Dir = folder.path
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.kill(), folder.remove())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		c.findBinary, c.startServers, c.startNodes, c.AwaitServing, c.allowDefaultWorkspace,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes {
		if err := node.CheckLoopback(); err != nil {
			return err
		}
	}
	return c.writeManifest()
}

// Stop kills the cluster's processes and removes its folder.
func (c *Cluster) Stop() error {
	err := c.kill()
	_, stopErr := Stop(context.Background(), c.Dir)
	return errors.Join(err, stopErr)
}

// kill ends the processes through the handles that started them, which wait for them.
func (c *Cluster) kill() error {
	var errs []error
	for _, node := range c.Nodes {
		errs = append(errs, node.Kill())
	}
	for _, server := range c.Servers() {
		errs = append(errs, server.Kill())
	}
	return errors.Join(errs...)
}

// Build builds the dunlin program into dir, and returns its path. The working directory
// must be in Dunlin's module, or in one that requires it.
func Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "dunlin")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/dunlin-im/dunlin/cmd/dunlin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return binary, process.Run(build)
}

func (c *Cluster) findBinary(ctx context.Context) (err error) {
	if c.options.Binary != "" {
		c.Binary, err = exec.LookPath(c.options.Binary)
		return err
	}
	c.say("Building dunlin.")
	c.Binary, err = Build(ctx, c.Dir)
	return err
}

func (c *Cluster) serviceOptions() services.Options {
	return services.Options{Dir: c.Dir, Detach: c.options.Detach, Progress: c.options.Progress}
}

func (c *Cluster) say(format string, args ...any) { c.serviceOptions().Say(format, args...) }
