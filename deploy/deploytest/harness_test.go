//go:build cluster && linux

package deploytest

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const patience = 3 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func read(t *testing.T, path string) string { return string(must(os.ReadFile(path))(t)) }

func write(t *testing.T, path, content string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

// output runs a tool, which must succeed.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(bounded(t), program, args...)
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", filepath.Base(program), args, err, printed, &complaints)
	}
	return string(printed)
}

func tools(t *testing.T) services.Tools {
	return must(services.FetchTools(t.Context(), services.Options{Progress: t.Output()}))(t)
}

func build(t *testing.T) string { return must(launcher.Build(t.Context(), t.TempDir()))(t) }

// newNetwork returns a source of loopback addresses, one for each container, so that all keep
// their real ports.
func newNetwork() (next func() string) {
	prefix, host := fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250)), 0
	return func() string {
		host++
		return fmt.Sprint(prefix, host)
	}
}

// container is a dunlin process as some file describes it.
type container struct {
	*process.Process
	// ops is the address of its probes, and grace how long its supervisor lets it stop.
	ops   string
	grace time.Duration
}

// start runs a command with only its own environment, once local has rewritten that and its arguments.
func start(t *testing.T, command process.Command, local func(string) string) *process.Process {
	for _, words := range [][]string{command.Args, command.Env} {
		for i := range words {
			words[i] = local(words[i])
		}
	}
	command.Dir, command.OnlyEnv = t.TempDir(), true
	started := process.New(command)
	check(t, started.Start())
	t.Cleanup(func() { check(t, started.Kill()) })
	return started
}

func (c container) awaitProbe(t *testing.T, path string) {
	t.Helper()
	check(t, c.Await(bounded(t), func() error {
		response, err := http.Get("http://" + c.ops + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", path, response.Status)
		}
		return nil
	}))
	check(t, c.CheckLoopback())
}

// terminate sends SIGTERM, after which the process must stop in time, and with no error.
func (c container) terminate(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), c.grace)
	defer cancel()
	check(t, c.Stop(ctx))
	if strings.Contains(c.Output(), "\ndunlin: ") {
		t.Fatalf("%s stopped with an error:\n%s", c.Name, c.LogTail())
	}
}

// front is where clients start.
type front struct {
	url, secret string
	tls         *tls.Config
}

func (f front) client(t *testing.T, user string, role protocol.Role) *dunlin.Client {
	signed := must(token.Sign([]byte(f.secret), protocol.Identity{User: user, Role: role}, time.Now().Add(time.Hour)))(t)
	return must(dunlin.New(dunlin.Config{URL: f.url, Token: signed, TLS: f.tls}))(t)
}

// chatThrough connects a device by each transport, uploads a file, and sends a message before each
// of the nodes is terminated and after the last. Both devices must get every one, in order.
func (f front) chatThrough(t *testing.T, leaving ...container) {
	ctx, admin := bounded(t), f.client(t, "admin", protocol.RoleAdmin)
	channel := must(admin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, ID: "general", Members: []string{"admin", "bob"}}))(t)
	must(admin.Upload(ctx, strings.NewReader("a file"), dunlin.UploadOptions{Name: "file.txt"}))(t)
	var devices []*dunlin.Conn
	for _, transport := range []dunlin.Transport{dunlin.WebSocket, dunlin.WebTransport} {
		device := must(f.client(t, "bob", protocol.RoleMember).Connect(ctx, dunlin.Options{Transport: transport}))(t)
		defer device.Close()
		devices = append(devices, device)
	}
	send := func(text string) {
		must(devices[0].Send(ctx, protocol.SendRequest{ChannelID: channel.ID, Text: text}))(t)
		for _, device := range devices {
			for event, err := range device.Events(ctx) {
				if check(t, err); event.Type != protocol.TypeMessage {
					continue
				}
				if event.Text != text {
					t.Fatalf("a device got %q, want %q", event.Text, text)
				}
				break
			}
		}
	}
	for _, node := range leaving {
		send("before " + node.Name + " leaves")
		node.terminate(t)
	}
	send("the last")
}

// awaitEdges waits until the first edge lists so many, so that its clients know where else to go.
func (f front) awaitEdges(t *testing.T, count int) {
	ctx, client := bounded(t), f.client(t, "admin", protocol.RoleAdmin)
	check(t, process.Poll(ctx, func() (bool, error) {
		edges, err := client.Edges(ctx)
		return len(edges) == count, err
	}))
}
