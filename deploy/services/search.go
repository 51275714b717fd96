package services

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

//go:embed search-log4j2.properties
var searchLogging []byte

// SearchOptions describe a search server. The zero value is Elasticsearch, open to all.
type SearchOptions struct {
	Product SearchProduct
	// Settings are laid over its own.
	Settings Settings
	// Files are put beside its settings, which may name them.
	Files map[string][]byte
	// JVM holds further options for Java, as in [CassandraOptions].
	JVM []string
}

// Search is one node of Elasticsearch or OpenSearch.
type Search struct {
	*process.Process
	// Title is the product's name.
	Title string
	// Address is the HOST:PORT for clients.
	Address string
	// JVM is the process that serves, which Elasticsearch starts as a child of the first.
	JVM process.Identity

	pidFile string
}

// NewSearch fetches a search server if need be, and prepares a node that is not yet
// running. Neither product runs as root, so for root it runs as nobody, in a folder that
// [RemoveOutside] removes.
func NewSearch(ctx context.Context, options Options, search SearchOptions) (*Search, error) {
	name := search.Product.name()
	account, err := unprivileged()
	if err != nil {
		return nil, err
	}
	options.systemCache = account != nil
	installed, err := options.installSearch(ctx, search.Product)
	if err != nil {
		return nil, err
	}
	dir, err := options.folderFor(account, name)
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(2, process.Loopback)
	if err != nil {
		return nil, err
	}
	// JSON is YAML.
	settings, err := json.MarshalIndent(Settings{
		"cluster.name":   "dunlin-local",
		"discovery.type": "single-node",
		"network.host":   process.Loopback,
		"http.port":      ports[0],
		"transport.port": ports[1],
		"path.data":      filepath.Join(dir, "data"),
		"path.logs":      filepath.Join(dir, "logs"),
		// The limits are shares of a disk that holds much else.
		"cluster.routing.allocation.disk.threshold_enabled": false,
	}.with([]Settings{installed.settings, search.Settings}), "", "  ")
	if err != nil {
		return nil, err
	}
	config, temporary := filepath.Join(dir, "config"), filepath.Join(dir, "tmp")
	jvm := slices.Concat(quickJVM(), []string{"-Xms512m", "-Xmx512m", "-XX:-AlwaysPreTouch", "-Djava.io.tmpdir=" + temporary}, installed.jvm, search.JVM)
	errs := []error{
		os.Mkdir(config, 0o700),
		os.Mkdir(temporary, 0o700),
		os.WriteFile(filepath.Join(config, name+".yml"), settings, 0o600),
		os.WriteFile(filepath.Join(config, "jvm.options"), []byte(strings.Join(jvm, "\n")), 0o600),
		os.WriteFile(filepath.Join(config, "log4j2.properties"), searchLogging, 0o600),
	}
	for file, content := range search.Files {
		errs = append(errs, os.WriteFile(filepath.Join(config, file), content, 0o600))
	}
	if err := errors.Join(append(errs, handOver(dir, account))...); err != nil {
		return nil, err
	}
	s := &Search{Title: installed.title, Address: process.Address(process.Loopback, ports[0]), pidFile: filepath.Join(dir, "pid")}
	s.Process = process.New(process.Command{
		Name: name, Path: filepath.Join(installed.home, "bin", name), Args: []string{"--pidfile", s.pidFile},
		Env: []string{
			installed.envPrefix + "JAVA_HOME=" + installed.javaHome, installed.envPrefix + "PATH_CONF=" + config,
			installed.envPrefix + "TMPDIR=" + temporary, installed.envPrefix + "JAVA_OPTS=", "CLI_JAVA_OPTS=" + strings.Join(quickJVM(), " "),
		},
		Account: account, WorkDir: dir, Dir: options.Dir, Detach: options.Detach,
	})
	return s, nil
}

// URL returns the server's base URL, unless its settings turn TLS on.
func (s *Search) URL() string { return "http://" + s.Address }

// Start starts the node, or starts it again with its data, and returns once it takes
// requests. Its indices may still be opening.
func (s *Search) Start(ctx context.Context) error {
	if err := s.Process.Start(); err != nil {
		return err
	}
	for _, text := range []string{"Node: started", "indices into cluster_state"} {
		if err := s.AwaitOutput(ctx, text); err != nil {
			return err
		}
	}
	pid, err := os.ReadFile(s.pidFile)
	if err != nil {
		return err
	}
	s.JVM.Name = s.Name
	if s.JVM.PID, err = strconv.Atoi(strings.TrimSpace(string(pid))); err != nil {
		return err
	}
	return s.JVM.CheckLoopback()
}
