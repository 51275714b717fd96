package e2e

import (
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// user calls a server with one token: through the SDK, or by hand.
type user struct {
	*dunlin.Client
	t     *testing.T
	id    string
	token string
	http  *http.Client
}

func (s *server) as(identity protocol.Identity) *user {
	signed := must(token.Sign([]byte(secret), identity, time.Now().Add(time.Hour)))(s.t)
	// With no idle connections, no call is lost on one that a restart closed.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return &user{must(dunlin.New(dunlin.Config{URL: s.url, Token: signed, HTTPClient: client}))(s.t), s.t, identity.User, signed, client}
}

func (s *server) member(id string) *user { return s.as(protocol.Identity{User: id}) }

func (s *server) backend() *user {
	return s.as(protocol.Identity{User: "backend", Role: protocol.RoleServer})
}

func (s *server) admin() *user {
	return s.as(protocol.Identity{User: "root", Role: protocol.RoleAdmin})
}

// create makes a channel with a chosen id, as the backend. Channels go to each region in turn.
func (s *server) create(kind protocol.Kind, id string, members ...string) {
	s.t.Helper()
	s.created++
	request := protocol.CreateChannelRequest{Kind: kind, ID: id, Members: members, Region: s.regions[s.created%len(s.regions)]}
	must(s.backend().CreateChannel(bounded(s.t), request))(s.t)
}

func (u *user) say(channelID, text string) protocol.Sent {
	u.t.Helper()
	return must(u.Send(bounded(u.t), protocol.SendRequest{ChannelID: channelID, Text: text}))(u.t)
}

func (u *user) connect(options dunlin.Options) *dunlin.Conn {
	u.t.Helper()
	options.MaxBackoff = 50 * time.Millisecond
	conn := must(u.Connect(bounded(u.t), options))(u.t)
	u.t.Cleanup(conn.Close)
	return conn
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		check(t, err)
		all = append(all, item)
	}
	return all
}

// history returns a channel's messages, oldest first.
func (u *user) history(channelID string) []protocol.Message {
	u.t.Helper()
	messages := collect(u.t, u.Messages(bounded(u.t), channelID, dunlin.MessageQuery{}))
	slices.Reverse(messages)
	return messages
}

// log returns a channel's events, having checked that seq has no gap and ts rises.
func (u *user) log(channelID string) []protocol.Event {
	u.t.Helper()
	events := collect(u.t, u.Events(bounded(u.t), channelID, dunlin.EventQuery{}))
	var last protocol.Event
	for _, event := range events {
		if event.FirstSeq() != last.Seq+1 || (event.TS <= last.TS && event.Type != protocol.TypeTruncated) {
			u.t.Fatalf("in %s, seq %d at %s follows seq %d at %s", channelID, event.Seq, event.TS, last.Seq, last.TS)
		}
		last = event
	}
	return events
}

func texts(messages []protocol.Message) (all []string) {
	for _, message := range messages {
		all = append(all, message.Text)
	}
	return all
}

func (u *user) wantHistory(channelID string, want ...string) {
	u.t.Helper()
	if got := texts(u.history(channelID)); !slices.Equal(got, want) {
		u.t.Fatalf("%s reads %.300q in %s, want %.300q", u.id, got, channelID, want)
	}
}

// answer is a REST response.
type answer struct {
	status  int
	body    string
	problem protocol.Error
}

// call makes one REST request, such as "GET /v1/channels", with no retry.
func (u *user) call(request, body string) answer {
	u.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(bounded(u.t), method, u.URL()+path, strings.NewReader(body)))(u.t)
	r.Header.Set("Authorization", "Bearer "+u.token)
	response, err := u.http.Do(r)
	check(u.t, err)
	defer response.Body.Close()
	got := answer{status: response.StatusCode, body: string(must(io.ReadAll(response.Body))(u.t))}
	if got.status >= http.StatusBadRequest {
		if mediaType := response.Header.Get("Content-Type"); mediaType != protocol.ProblemContentType {
			u.t.Errorf("%s failed with %s: %s", request, mediaType, got.body)
		}
		check(u.t, protocol.Unmarshal([]byte(got.body), &got.problem))
	}
	return got
}

func (u *user) want(status int, request, body string) answer {
	u.t.Helper()
	got := u.call(request, body)
	if got.status != status {
		u.t.Errorf("%s: %s %.80s = %d %.200s, want %d", u.id, request, body, got.status, got.body, status)
	}
	return got
}
