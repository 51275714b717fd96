package target

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/bench/internal/certificate"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func (t *Target) startEmbedded(ctx context.Context, dir string, options Options) (stop func() error, err error) {
	ports, err := process.FreePorts(1, process.Loopback)
	if err != nil {
		return nil, err
	}
	address := process.Address(process.Loopback, ports[0])
	t.secret, t.Edges, t.Regions = rand.Text()+rand.Text(), []string{"http://" + address}, []string{""}
	var secure *certificate.Certificate
	if options.TLS {
		if secure, err = certificate.New(dir); err != nil {
			return nil, err
		}
		t.TLS = secure.Trust()
		t.Edges[0], t.http.Transport.(*http.Transport).TLSClientConfig = "https://"+address, t.TLS.Clone()
	}
	probe, err := dunlin.New(dunlin.Config{URL: t.Edges[0], HTTPClient: t.http})
	if err != nil {
		return nil, err
	}
	t.Data = filepath.Join(dir, "data")
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "DUNLIN_") })
	server := process.New(process.Command{
		Name: "server", Dir: dir, Path: options.Binary,
		Args: append([]string{"serve", "--data", t.Data, "--listen", address}, secure.Flags()...),
		Env:  slices.Concat(inherited, options.Env, []string{"DUNLIN_TOKEN_SECRET=" + t.secret}), OnlyEnv: true,
	})
	t.Cores = []*Node{t.add(server, "")}
	t.awaitServing = func(ctx context.Context) error { return server.Await(ctx, func() error { return probe.Ready(ctx) }) }
	if err := t.Revive(ctx, t.Cores[0]); err != nil {
		return nil, errors.Join(err, server.Kill())
	}
	return server.Kill, nil
}

func (t *Target) startCluster(ctx context.Context, dir string, options Options) (stop func() error, err error) {
	plan := launcher.Options{
		Dir: dir, Binary: options.Binary, Env: options.Env, Configure: options.Configure, Progress: os.Stderr,
		Files: options.Files, Kafka: options.Kafka,
	}
	if options.FullSpeed {
		plan.Cassandra.JVM = services.FullSpeedJVM()
	}
	if options.Search != "" {
		plan.Search = &services.SearchOptions{Product: options.Search, JVM: plan.Cassandra.JVM}
	}
	cluster, err := launcher.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	t.secret, t.awaitServing = cluster.TokenSecret, cluster.AwaitServing
	t.Regions, t.Cassandra = []string{launcher.HomeRegion, launcher.OtherRegion}, cluster.Manifest().Cassandra
	for _, server := range cluster.Servers() {
		t.add(server, "")
	}
	if search := cluster.Search; search != nil && search.JVM.PID != search.PID {
		t.children = append(t.children, search.JVM)
	}
	for _, core := range cluster.Cores() {
		t.Cores = append(t.Cores, t.add(core.Process, core.Region))
	}
	for _, edge := range cluster.Edges() {
		t.EdgeNodes = append(t.EdgeNodes, t.add(edge.Process, edge.Region))
		t.Edges = append(t.Edges, edge.URL())
	}
	return cluster.Stop, nil
}
