// Package target runs the Dunlin that a benchmark measures: one embedded server, or
// the launcher's cluster. Either has no rate limit, and lives in a temporary folder.
package target

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
)

const (
	// startTimeout allows for a first run, which fetches Cassandra.
	startTimeout    = 10 * time.Minute
	reviveTimeout   = 2 * time.Minute
	crashPoll       = 250 * time.Millisecond
	idleConnections = 256
	noRateLimit     = "DUNLIN_RATE_LIMIT=0"
)

// Options say what to run. Binary is required.
type Options struct {
	Binary  string
	Cluster bool
	// TLS gives an embedded server a certificate.
	TLS bool
	// FullSpeed tunes Cassandra and the search server for their peak rather than for a quick start.
	FullSpeed bool
	// Files gives a cluster an S3 server.
	Files bool
	// Search, if set, gives it a search server, and Kafka a broker that feeds that.
	Search services.SearchProduct
	Kafka  bool
	// Configure, if set, may change each node of a cluster before any starts.
	Configure func(*launcher.Node)
	// Env holds DUNLIN_* settings for the servers, as NAME=VALUE. They inherit none.
	Env []string
}

// Register adds the flags that every benchmark has.
func (o *Options) Register(flags *flag.FlagSet) {
	flags.StringVar(&o.Binary, "bin", "", "the dunlin `binary` to run")
	flags.Func("env", "a `DUNLIN_NAME=VALUE` setting for the servers; may be repeated", func(pair string) error {
		o.Env = append(o.Env, pair)
		return nil
	})
	flags.Func("search-server", "run a cluster at full speed, with this `product`: elasticsearch or opensearch", func(product string) error {
		o.Cluster, o.FullSpeed, o.Search = true, true, services.SearchProduct(product)
		return nil
	})
	flags.BoolVar(&o.Kafka, "kafka", false, "feed that server through Kafka")
}

// Target is a running deployment. Only one goroutine at a time may kill or revive its nodes.
type Target struct {
	// Edges holds base URLs.
	Edges []string
	// EdgeNodes are a cluster's edges, in the same order.
	EdgeNodes []*Node
	// Cores and Regions list the home region's first. An embedded server is the one core of
	// a region with no name.
	Cores   []*Node
	Regions []string
	// Cassandra holds a cluster's addresses for CQL.
	Cassandra []string
	// Data is an embedded server's data folder.
	Data string
	// TLS is what a client needs to trust the server, if [Options.TLS] was set.
	TLS *tls.Config

	nodes []*Node
	// children are the processes that nodes have started.
	children     []process.Identity
	secret       string
	http         *http.Client
	awaitServing func(context.Context) error
}

// Run starts a deployment, calls use, and removes it. If a process ends unasked, so
// does use's context.
func Run(ctx context.Context, options Options, use func(context.Context, *Target) error) (err error) {
	if options.Binary == "" {
		return errors.New("-bin must name the dunlin binary")
	}
	if options.Kafka && options.Search == "" {
		return errors.New("-kafka needs -search-server")
	}
	dir, err := os.MkdirTemp("", "dunlin-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := &Target{http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections}}}
	defer t.http.CloseIdleConnections()
	start := t.startEmbedded
	if options.Cluster {
		start = t.startCluster
	}
	options.Env = append([]string{noRateLimit}, options.Env...)
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	stop, err := start(starting, dir, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()

	group, ctx := errgroup.WithContext(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	group.Go(func() error { return t.watch(watching) })
	group.Go(func() error {
		defer stopWatching()
		return use(ctx, t)
	})
	return group.Wait()
}

func (t *Target) watch(ctx context.Context) error {
	for command.Sleep(ctx, crashPoll) == nil {
		for _, node := range t.nodes {
			if err := node.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// CoresOf returns the cores of one region.
func (t *Target) CoresOf(region string) []*Node {
	return slices.DeleteFunc(slices.Clone(t.Cores), func(core *Node) bool { return core.Region != region })
}

// Processes returns every process of the deployment, databases included.
func (t *Target) Processes() []process.Identity {
	all := slices.Clone(t.children)
	for _, node := range t.nodes {
		all = append(all, node.identity())
	}
	return all
}

// Revive starts a node that was killed, and returns once the whole deployment serves.
func (t *Target) Revive(ctx context.Context, node *Node) error {
	ctx, cancel := context.WithTimeout(ctx, reviveTimeout)
	defer cancel()
	if err := node.start(); err != nil {
		return err
	}
	if err := t.awaitServing(ctx); err != nil {
		return fmt.Errorf("restart %s: %w", node.Name, err)
	}
	return nil
}
