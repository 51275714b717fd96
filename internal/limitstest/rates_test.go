package limitstest

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// rated offers a rate limit three times what can go at once. How many pass depends on how long that
// takes, so it is held between the burst and what could have been earned besides.
func rated(what string, perSecond, burst int, flags []string, offer func(c *client, n int) (passed int)) trial {
	return trial{what: what, flags: flags, run: func(c *client) {
		start := time.Now()
		passed := offer(c, 3*burst)
		if most := burst + int(time.Since(start).Seconds()*float64(perSecond)) + perSecond; passed < burst || passed > most {
			c.t.Errorf("%d of %d passed, want from %d to %d", passed, 3*burst, burst, most)
		}
	}}
}

// commands sends n frames on one connection, and counts those that were not refused.
func commands(c *client, n int) (passed int) {
	s := c.signIn()
	for sent := 0; sent < n; sent += 10_000 {
		batch := min(10_000, n-sent)
		s.write(strings.Repeat(`{"type":"active","id":1}`+"\n", batch))
		for range batch {
			if s.next().Code != protocol.CodeRateLimited {
				passed++
			}
		}
	}
	return passed
}

// requests pipelines n requests with no token, and counts those that were not refused for their rate.
func requests(path string) func(*client, int) int {
	return func(c *client, n int) (passed int) {
		conn := c.dialTCP()
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() {
			request := "HEAD " + path + " HTTP/1.1\r\nHost: a\r\n"
			_, _ = io.WriteString(conn, strings.Repeat(request+"\r\n", n-1)+request+"Connection: close\r\n\r\n")
		})
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if line := lines.Text(); strings.HasPrefix(line, "HTTP/") && !strings.Contains(line, "429") {
				passed++
			}
		}
		c.signIn() // from the same address
		return passed
	}
}

func (c *client) dialTCP() net.Conn {
	conn := must(net.Dial("tcp", c.address))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	deadline, _ := c.ctx.Deadline()
	must(0, conn.SetDeadline(deadline))(c.t)
	return conn
}

func rateTrials() []trial {
	const connectionsRow = "an address's connections that have not signed in, by default"
	defaults := []string{"--no-search"}
	return []trial{
		rated("a user's rate, by default", protocol.DefaultRateLimit, 2*protocol.DefaultRateLimit, defaults, func(c *client, n int) int {
			return commands(c.as("bob", protocol.RoleMember), n)
		}),
		// A test machine cannot be relied on to offer the default.
		rated("a workspace's rate on one core, by default", 1000, 1000, []string{"--workspace-rate-limit=1000"}, func(c *client, n int) int {
			return commands(c.in(protocol.Identity{Workspace: "other", User: "bot", Role: protocol.RoleServer}), 2*n)
		}),
		rated("an address's requests that need no token, by default", protocol.DefaultAddressRate, 30*protocol.DefaultAddressRate, defaults, requests("/nothing")),
		rated("an address's invalid tokens", protocol.FailedTokenRate, 10*protocol.FailedTokenRate, defaults, requests("/v1/channels")),
		rated("a connection's `refresh` frames", protocol.RefreshRate, protocol.RefreshBurst, defaults, func(c *client, n int) (passed int) {
			s := c.signIn()
			for range n {
				if s.ask(`{"type":"refresh","token":"a guess"}`).Code != protocol.CodeRateLimited {
					passed++
				}
			}
			return passed
		}),
		{what: "rates that are turned off", run: func(c *client) {
			c.wantNear("the count of invalid tokens", requests("/v1/channels")(c, 2000), 2000, 0)
			c.wantNear("the count of commands", commands(c.as("bob", protocol.RoleMember), 2000), 2000, 0)
		}},
		{what: "a workspace beside one that floods", flags: []string{"--no-search", "--workspace-rate-limit=0"}, memory: 768, run: floodLeavesRoom},
		{what: connectionsRow, flags: defaults, memory: 640, run: crowdReconnects},
		// The default cannot be relied on to be reached before the first of them times out.
		{what: connectionsRow, flags: []string{"--address-connections=500"}, memory: 128, run: func(c *client) {
			alive, oldest := c.signIn(), c.dial()
			for range 10_000 {
				c.dialTCP()
			}
			if _, frame, err := oldest.conn.Read(c.ctx); err == nil {
				c.t.Errorf("the oldest was not cut off, but got %s", frame)
			}
			c.signIn()
			c.want("a connection that had signed in", alive.ask(`{"type":"ping"}`).Code, taken)
		}},
		{what: "a user's connections to one edge", run: func(c *client) {
			bob := c.as("bob", protocol.RoleMember)
			first := bob.signIn()
			for range protocol.MaxUserConnections - 1 {
				bob.signIn()
			}
			for range 10 * protocol.MaxUserConnections {
				extra := bob.dial()
				c.want("one too many", extra.ask(bob.hello()).Code, protocol.CodeRateLimited)
				_ = extra.conn.CloseNow()
			}
			c.signIn()
			c.want("the oldest", first.ask(`{"type":"ping"}`).Code, taken)
			_ = first.conn.CloseNow()
			for refused := true; refused; { // until the edge has seen it go
				next := bob.dial()
				refused = next.ask(bob.hello()).Code != taken
				_ = next.conn.CloseNow()
			}
		}},
		{what: "time to say `hello`", elsewhere: "edge TestAClientThatNeverSaysHelloIsClosed"},
		{what: "silence, or reading nothing", elsewhere: "edge TestPongsKeepAConnectionThatSilenceLoses"},
		{what: "silence, or reading nothing", elsewhere: "edge TestAClientThatNeverReadsIsCutOff"},
		{what: "a transfer's time", elsewhere: "edge TestUploadLastsWhileItMoves"},
		{what: "a transfer's time", elsewhere: "edge TestDownloadLastsWhileItMoves"},
	}
}
