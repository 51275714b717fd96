package services

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

const redisTimeout = 10 * time.Second

// Redis is one Redis server. It saves nothing, so it comes back empty from a restart.
type Redis struct {
	*process.Process
	// Address is its HOST:PORT.
	Address string
}

// NewRedis finds or fetches Redis, and prepares a server that is not yet running. The
// arguments are further settings, as redis-server takes them.
func NewRedis(ctx context.Context, options Options, arguments ...string) (*Redis, error) {
	program, err := options.findRedis(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := options.folder("redis")
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(1, process.Loopback)
	if err != nil {
		return nil, err
	}
	settings := []string{"--bind", process.Loopback, "--port", strconv.Itoa(ports[0]), "--dir", dir, "--save", "", "--appendonly", "no"}
	return &Redis{
		Address: process.Address(process.Loopback, ports[0]),
		Process: process.New(process.Command{
			Name: "redis", Path: program, Args: append(settings, arguments...), Dir: options.Dir, Detach: options.Detach,
		}),
	}, nil
}

func (o Options) findRedis(ctx context.Context) (string, error) {
	if program, err := exec.LookPath("redis-server"); err == nil {
		return program, nil
	}
	dir, err := o.fetchConda(ctx, condaPackage{
		title: "Redis", folder: "redis", spec: "redis-server",
		otherwise: "put redis-server on the PATH (apt-get install redis-server, or brew install redis)",
	})
	return filepath.Join(dir, "bin", "redis-server"), err
}

// Start starts the server, or starts it again, and returns once it serves.
func (r *Redis) Start(ctx context.Context) error {
	if err := r.Process.Start(); err != nil {
		return err
	}
	if err := r.AwaitOutput(ctx, "Ready to accept connections"); err != nil {
		return err
	}
	return r.CheckLoopback()
}

// URL returns the server's address as a redis:// URL.
func (r *Redis) URL() string { return "redis://" + r.Address }

// Flush deletes every key.
func (r *Redis) Flush() error {
	_, err := r.ask("FLUSHALL")
	return err
}

// CountKeys returns the number of keys in the default database.
func (r *Redis) CountKeys() (int, error) {
	reply, err := r.ask("DBSIZE")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply)
}

// ask sends a command whose reply is one line.
func (r *Redis) ask(command string) (string, error) {
	conn, err := net.DialTimeout("tcp", r.Address, redisTimeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(redisTimeout)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "%s\r\n", command); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return "", err
	}
	reply := strings.TrimSpace(line[1:])
	if line[0] == '-' {
		return "", fmt.Errorf("redis %s: %s", command, reply)
	}
	return reply, nil
}
