//go:build linux

// Package peer starts each server that is compared, Dunlin among them, and speaks its protocol.
//
// Invariant: a server listens on loopback alone, and has its telemetry off.
package peer

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/internal/certificate"
	"github.com/dunlin-im/dunlin/deploy/process"
)

const startTimeout = 2 * time.Minute

// ErrNoTLS says that a server cannot be run with TLS.
var ErrNoTLS = errors.New("it is not set up for TLS")

// Driver adapts one server, for one run.
type Driver interface {
	load.Protocol
	// configure writes any files into the site's folder, and returns the server's arguments.
	configure(site *site) (args []string, err error)
	// provision waits until the server is ready, and creates the groups.
	provision(ctx context.Context, groups [][]string) error
}

// site is where a server runs.
type site struct {
	dir string
	// addresses has the one for WebSocket first, and two more for servers that need them.
	addresses   []string
	secret      string
	certificate *certificate.Certificate // nil without TLS
	env         []string                 // for the driver to set
}

func (s *site) writeFile(name string, content []byte) (path string, err error) {
	path = filepath.Join(s.dir, name)
	return path, os.WriteFile(path, content, 0o600)
}

// Options say how to run a server.
type Options struct {
	Binary string
	Cores  []int
	TLS    bool
	// Sizes has each group's count of members.
	Sizes []int
}

// Server is a running server, with a temporary folder of its own.
type Server struct {
	*process.Process
	Address netip.AddrPort
	// TLS trusts the server's certificate. It is nil without TLS.
	TLS *tls.Config
}

// Run starts a server, creates its groups, calls use, and removes it.
func Run(ctx context.Context, driver Driver, options Options, use func(*Server) error) (err error) {
	at := &site{secret: rand.Text() + rand.Text()}
	if at.dir, err = os.MkdirTemp("", "dunlin-compare-"); err != nil {
		return err
	}
	defer os.RemoveAll(at.dir)
	server, err := prepare(driver, options, at)
	if err != nil {
		return err
	}
	unix.Sync() // so that this server's syncs do not wait for what was written before it
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Kill()) }()
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := server.Await(starting, func() error { return probe(at.addresses[0]) }); err != nil {
		return err
	}
	if err := server.CheckLoopback(); err != nil {
		return err
	}
	if err := driver.provision(starting, membersOf(options.Sizes)); err != nil {
		return fmt.Errorf("create the groups: %w", err)
	}
	if err = use(server); !server.Alive() {
		err = errors.Join(err, fmt.Errorf("the server ended by itself; its log ends:\n%s", server.LogTail()))
	}
	return err
}

func prepare(driver Driver, options Options, at *site) (*Server, error) {
	ports, err := process.FreePorts(3, process.Loopback)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		at.addresses = append(at.addresses, process.Address(process.Loopback, port))
	}
	server := &Server{Address: netip.MustParseAddrPort(at.addresses[0])}
	if options.TLS {
		if at.certificate, err = certificate.New(at.dir); err != nil {
			return nil, fmt.Errorf("make a certificate: %w", err)
		}
		server.TLS = at.certificate.Trust()
	}
	args, err := driver.configure(at)
	if err != nil {
		return nil, err
	}
	var cores []string
	for _, core := range options.Cores {
		cores = append(cores, strconv.Itoa(core))
	}
	server.Process = process.New(process.Command{
		Name: filepath.Base(options.Binary), Dir: at.dir, WorkDir: at.dir,
		Path: "taskset", Args: append([]string{"-c", strings.Join(cores, ","), options.Binary}, args...),
		Env: append(at.env, "HOME="+at.dir, "GOMAXPROCS="+strconv.Itoa(len(cores))), OnlyEnv: true,
	})
	return server, nil
}

func probe(address string) error {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

func awaitListening(ctx context.Context, address string) error {
	return process.Poll(ctx, func() (bool, error) { return probe(address) == nil, nil })
}

func userName(user int) string   { return "u" + strconv.Itoa(user) }
func groupName(group int) string { return "g" + strconv.Itoa(group) }

func membersOf(sizes []int) [][]string {
	groups, user := make([][]string, len(sizes)), 0
	for group, size := range sizes {
		for range size {
			groups[group] = append(groups[group], userName(user))
			user++
		}
	}
	return groups
}

func hasPrefix(p []byte, prefix string) bool {
	return len(p) >= len(prefix) && string(p[:len(prefix)]) == prefix
}
