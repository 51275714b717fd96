package limitstest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/protocol"
)

// counted adds things one at a time, up to the limit and then twenty times more.
func counted(what string, limit int, past protocol.Code, start func(*client) (add func(i int) answer)) trial {
	return trial{what: what, run: func(c *client) {
		add := start(c)
		for i := range limit {
			if got := add(i); got.Code != taken {
				c.t.Fatalf("number %d gave %s %.200s", i+1, got.Code, got.body)
			}
		}
		c.quickly("twenty refusals", func() {
			for i := limit; i < limit+20 && !c.t.Failed(); i++ {
				c.want(fmt.Sprint("number ", i+1), add(i).Code, past)
			}
		})
	}}
}

// each returns a start that repeats a request, with its number in place of any #.
func each(request, body string) func(*client) func(int) answer {
	return func(c *client) func(int) answer {
		return func(i int) answer {
			return c.call(strings.Replace(request, "#", number(i), 1), strings.Replace(body, "#", number(i), 1))
		}
	}
}

// hooked lets a trial's server call the trial's own mocks.
func hooked(t trial) trial {
	t.flags = []string{"--rate-limit=0", "--webhook-allow-network=127.0.0.1/32", "--webpush-allow-network=127.0.0.1/32"}
	return t
}

// mock returns the URL of a server that answers once release is closed, or at once if that is nil.
func (c *client) mock(release <-chan struct{}) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if release != nil {
			<-release
		}
		fmt.Fprint(w, `{"action":"allow"}`)
	}))
	c.t.Cleanup(server.Close)
	return server.URL
}

func countTrials() []trial {
	return []trial{
		counted("a message's different reactions", protocol.MaxEmoji, conflict, func(c *client) func(int) answer {
			return each("PUT "+c.say("hi")+"/reactions/e#", "")(c)
		}),
		counted("a channel's pins", protocol.MaxPins, conflict, func(c *client) func(int) answer {
			return func(int) answer { return c.call("PUT "+c.say("hi")+"/pin", "") }
		}),
		counted("the times that a channel's `disappear_after` is set", 250, conflict, func(c *client) func(int) answer {
			return func(i int) answer {
				c.say("hi")
				return c.call("PATCH /v1/channels/c", fmt.Sprintf(`{"disappear_after":"%dd"}`, i+1))
			}
		}),
		counted("users whom one user blocks", protocol.MaxBlocked, tooLarge, func(c *client) func(int) answer {
			return each("PUT /v1/blocks/u#", "")(c.as("bob", protocol.RoleMember))
		}),
		counted("one user's reports", protocol.MaxReportsPerHour, protocol.CodeRateLimited, each("POST /v1/reports", `{"user_id":"u#"}`)),
		{what: "one user's reports", elsewhere: "core/people TestOpenReportsAreBounded"},
		counted("a user's uploads that are in no message, in each region", protocol.MaxUnsentFiles, conflict, each("POST /v1/files?name=a", "bytes")),
		{what: "requests that add to one upload", elsewhere: "core/files TestAnUploadHasABoundedNumberOfParts"},
		{what: "a user's known devices, which temporary channels wait for", elsewhere: "core/people TestKnownDevicesAreRecentAndBounded"},
		hooked(counted("a workspace's webhooks", protocol.MaxWebhooks, tooLarge, func(c *client) func(int) answer {
			return each("POST /v1/admin/webhooks", `{"url":"`+c.mock(nil)+`/#"}`)(c)
		})),
		// Every shard journals the whole policy, at each change.
		{what: "a workspace's holds and retention", memory: 768, run: func(c *client) {
			counsel, users := c.as("counsel", protocol.RoleCompliance), list(protocol.MaxScopeItems, `"%097d"`)
			for i := range 20 {
				want := taken
				if (i+1)*len(users) > protocol.MaxPolicyBytes {
					want = tooLarge
				}
				c.want(fmt.Sprint("hold ", i+1), counsel.call("POST /v1/admin/holds", fmt.Sprintf(`{"matter":"m%d","users":[%s]}`, i, users)).Code, want)
			}
		}},
		hooked(trial{what: "a user's devices for push", run: func(c *client) {
			service, key := pushtest.NewWebPush(c.t), fields[protocol.PushInfo](c, c.do("GET /v1/push", "")).VAPIDPublicKey
			for i := range 3 * protocol.MaxDevices {
				c.do(fmt.Sprint("PUT /v1/devices/d", i), string(must(protocol.Marshal(service.NewDevice(key).Address))(c.t)))
			}
			if got := strings.Count(string(c.do("GET /v1/devices", "").body), `"provider"`); got != protocol.MaxDevices {
				c.t.Errorf("%d devices are kept", got)
			}
		}}),
		hooked(trial{what: "a connection's calls with no answer", run: func(c *client) {
			const calls = 1000
			release := make(chan struct{})
			c.do("PUT /v1/admin/send-hook", `{"url":"`+c.mock(release)+`","timeout_ms":5000}`)
			defer close(release)
			s := c.signIn()
			s.write(strings.Repeat(`{"type":"call","method":"POST","path":"/v1/messages","body":{"channel_id":"c","text":"hi"}}`+"\n", calls) + `{"type":"ping"}`)
			refused := 0
			for s.next().Code == protocol.CodeRateLimited {
				refused++
			}
			if refused != calls-protocol.MaxCallsInFlight {
				c.t.Errorf("%d of %d calls were refused", refused, calls)
			}
		}}),
	}
}
