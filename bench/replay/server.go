package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	readyPoll       = 10 * time.Millisecond
	logTailBytes    = 2000
	idleConnections = 64
)

// server runs "dunlin serve" on one folder and port, again and again. Only client
// is safe for concurrent use.
type server struct {
	binary, folder, address, secret string
	// http is shared by all clients, and keeps enough connections for them.
	http *http.Client
	// crashed is called if the process ends without having been killed.
	crashed func(error)

	// kill ends the running process with SIGKILL, and waits for it.
	kill func()
}

func newServer(binary string, crashed func(error)) (*server, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "dunlin-replay-")
	if err != nil {
		return nil, err
	}
	return &server{
		binary: binary, folder: folder, address: address, secret: rand.Text() + rand.Text(),
		http:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections}},
		crashed: crashed, kill: func() {},
	}, nil
}

// freeAddress picks a port below those that the system hands out, so that no client
// can take it while the server is down.
func freeAddress() (string, error) {
	const lowest, count, tries = 20_000, 10_000, 100
	for range tries {
		address := fmt.Sprintf("127.0.0.1:%d", lowest+mathrand.N(count))
		tcp, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		udp, err := net.ListenPacket("udp", address)
		tcp.Close()
		if err == nil {
			udp.Close()
			return address, nil
		}
	}
	return "", errors.New("found no free port on 127.0.0.1")
}

// start returns once the server is ready.
func (s *server) start(ctx context.Context) error {
	output, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(s.binary, "serve", "--data", filepath.Join(s.folder, "data"), "--listen", s.address)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "DUNLIN_") })
	cmd.Env = append(cmd.Env, "DUNLIN_TOKEN_SECRET="+s.secret, "DUNLIN_RATE_LIMIT=0")
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	killed, exited := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has the outcome
		select {
		case <-killed:
		default:
			s.crashed(fmt.Errorf("the server ended by itself (%s):\n%s", cmd.ProcessState, s.logTail()))
		}
	}()
	s.kill = func() {
		close(killed)
		_ = cmd.Process.Kill() // it fails only if the process has ended
		<-exited
		s.kill = func() {}
	}
	return s.awaitReady(ctx)
}

func (s *server) awaitReady(ctx context.Context) error {
	client, err := dunlin.New(dunlin.Config{URL: s.url()})
	if err != nil {
		return err
	}
	for {
		if err = client.Ready(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(readyPoll):
		case <-ctx.Done():
			return fmt.Errorf("the server did not become ready: %w\n%s", err, s.logTail())
		}
	}
}

// remove ends the server and deletes its data.
func (s *server) remove() {
	s.kill()
	_ = os.RemoveAll(s.folder) // at worst a temporary folder is left
}

func (s *server) url() string { return "http://" + s.address }

func (s *server) logPath() string { return filepath.Join(s.folder, "server.log") }

func (s *server) logTail() []byte {
	output, _ := os.ReadFile(s.logPath()) // it only adds detail to another error
	return output[max(len(output)-logTailBytes, 0):]
}

// client signs a token as a customer's backend would.
func (s *server) client(user string, role protocol.Role) (*dunlin.Client, error) {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(24 * time.Hour).Unix()}
	if role != protocol.RoleMember {
		claims["role"] = role
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s.secret))
	if err != nil {
		return nil, err
	}
	return dunlin.New(dunlin.Config{URL: s.url(), Token: token, HTTPClient: s.http})
}
