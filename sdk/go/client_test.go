package dunlin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// restScript gives each request the next answer, and the last one ever after. An
// answer is a *protocol.Error, a bare status or a body.
type restScript struct {
	answers []any

	mu       sync.Mutex
	requests []string
	tokens   []string
}

func (s *restScript) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests = append(s.requests, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, must(io.ReadAll(r.Body)))))
	s.tokens = append(s.tokens, r.Header.Get("Authorization"))
	switch answer := answer.(type) {
	case *protocol.Error:
		protocol.WriteError(w, answer)
	case int:
		w.WriteHeader(answer)
	default:
		protocol.WriteJSON(w, http.StatusOK, answer)
	}
}

func scripted(t *testing.T, config dunlin.Config, answers ...any) (*dunlin.Client, *restScript) {
	script := &restScript{answers: answers}
	server := httptest.NewServer(script)
	t.Cleanup(server.Close)
	config.URL = server.URL + "/"
	return must(dunlin.New(config)), script
}

func refusal(code protocol.Code) *protocol.Error {
	err := protocol.Errorf(code, "no")
	err.RetryAfterMS = min(err.RetryAfterMS, 1)
	return err
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, script := scripted(t, dunlin.Config{Token: "t"}, struct{}{})
	must(c.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}}))
	must(c.ChannelPage(ctx, dunlin.Page{Cursor: "c&d", Limit: 2}))
	must(c.Channel(ctx, "a"))
	must(c.UpdateChannel(ctx, "a", protocol.UpdateChannelRequest{Name: new("")}))
	must(c.MemberPage(ctx, "a", dunlin.Page{}))
	must(c.AddMembers(ctx, "a", "bob"))
	must(c.RemoveMember(ctx, "a", "../b ?"))
	must(c.Send(ctx, protocol.SendRequest{ChannelID: "a", Text: "hi", IdempotencyKey: "k"}))
	must(c.MessagePage(ctx, "a", dunlin.MessageQuery{Oldest: 1, Latest: 2_000_000, Inclusive: true}))
	must(c.EventPage(ctx, "a", dunlin.EventQuery{After: 7}))
	must(c.SendReceipt(ctx, "a", protocol.ReceiptRequest{Seq: 3, Status: protocol.StatusRead}))
	must(c.Settings(ctx))
	must(c.UpdateSettings(ctx, protocol.SettingsUpdate{MembersCanPost: new(false)}))
	must(c.Status(ctx))
	must(c.Regions(ctx))
	must(c.SetRegions(ctx, protocol.Placement{Home: "west", Regions: []string{"west"}}))
	must(c.Edges(ctx))
	if _, err := c.Channel(ctx, "../admin"); errors.Join(c.Health(ctx), c.Ready(ctx)) != nil || !protocol.HasCode(err, protocol.CodeInvalidArgument) {
		t.Errorf("a check failed, or a bad id gave %v", err)
	}
	want := `POST /v1/channels {"kind":"dm","members":["bob"]}
GET /v1/channels?cursor=c%26d&limit=2
GET /v1/channels/a
PATCH /v1/channels/a {"name":""}
GET /v1/channels/a/members
POST /v1/channels/a/members {"user_ids":["bob"]}
DELETE /v1/channels/a/members/%2E%2E%2Fb%20%3F
POST /v1/messages {"channel_id":"a","text":"hi","idempotency_key":"k"}
GET /v1/channels/a/messages?inclusive=true&latest=2.000000&oldest=0.000001
GET /v1/channels/a/events?after=7
POST /v1/channels/a/receipts {"seq":3,"status":"read"}
GET /v1/admin/settings
PATCH /v1/admin/settings {"members_can_post":false}
GET /v1/admin/status
GET /v1/admin/regions
PUT /v1/admin/regions {"home":"west","regions":["west"]}
GET /v1/edges
GET /healthz
GET /readyz`
	if got := strings.Join(script.requests, "\n"); got != want {
		t.Errorf("the requests were\n%s\nwant\n%s", got, want)
	}
}

func TestASendIsRetriedWithOneKey(t *testing.T) {
	t.Parallel()
	c, script := scripted(t, dunlin.Config{}, refusal(protocol.CodeUnavailable), http.StatusBadGateway, protocol.Sent{Seq: 7})
	sent := must(c.Send(t.Context(), text("hi")))
	if distinct := slices.Compact(slices.Clone(script.requests)); sent.Seq != 7 || len(script.requests) != 3 || len(distinct) != 1 || !strings.Contains(distinct[0], "idempotency_key") {
		t.Errorf("got %+v from %q", sent, script.requests)
	}
}

func TestRetriesEnd(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, id string
		answer   any
		want     int
	}{
		{"at a refusal for good", "a", refusal(protocol.CodeForbidden), 1},
		{"at the expiry of a fixed token", "a", refusal(protocol.CodeTokenExpired), 1},
		{"where a repeat would make a second channel", "", refusal(protocol.CodeUnavailable), 1},
		{"when the server keeps not answering", "a", http.StatusBadGateway, 4},
		{"when it is not a Dunlin server", "a", http.StatusNotFound, 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			c, script := scripted(t, dunlin.Config{Token: "t"}, tt.answer)
			_, err := c.CreateChannel(t.Context(), protocol.CreateChannelRequest{Kind: protocol.KindPublic, ID: tt.id})
			if err == nil || len(script.requests) != tt.want {
				t.Errorf("%d requests gave %v, want a failure after %d", len(script.requests), err, tt.want)
			}
		})
	}
}

func TestRetriesEndWithTheContextAndKeepTheCause(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	c, _ := scripted(t, dunlin.Config{TokenSource: func(context.Context) (string, error) {
		if calls++; calls == 2 {
			cancel()
		}
		return "t", nil
	}}, refusal(protocol.CodeStorageFull), refusal(protocol.CodeTokenExpired))
	if _, err := c.Send(ctx, text("hi")); !errors.Is(err, context.Canceled) || !protocol.HasCode(err, protocol.CodeStorageFull) {
		t.Errorf("Send = %v", err)
	}
}

func TestRESTKeepsATokenUntilItExpires(t *testing.T) {
	t.Parallel()
	issued := 0
	c, script := scripted(t, dunlin.Config{TokenSource: func(context.Context) (string, error) {
		issued++
		return fmt.Sprint(issued), nil
	}}, struct{}{}, refusal(protocol.CodeTokenExpired), struct{}{})
	must(c.Settings(t.Context()))
	must(c.Settings(t.Context()))
	if want := []string{"Bearer 1", "Bearer 1", "Bearer 2"}; !slices.Equal(script.tokens, want) {
		t.Errorf("sent %q, want %q", script.tokens, want)
	}
}

func TestAnIteratorFollowsPagesAndEndsAtAnError(t *testing.T) {
	t.Parallel()
	page := func(seq uint64) protocol.EventPage {
		return protocol.EventPage{
			Events: []protocol.Event{{Message: protocol.Message{Seq: seq}}},
			Paging: protocol.Paging{HasMore: true, NextCursor: fmt.Sprint("c", seq)},
		}
	}
	c, script := scripted(t, dunlin.Config{}, page(8), page(9), refusal(protocol.CodeNotAMember))
	var got []string
	for event, err := range c.Events(t.Context(), "a", dunlin.EventQuery{After: 7}) {
		got = append(got, fmt.Sprint(event.Seq, err))
	}
	if want := []string{"8 <nil>", "9 <nil>", "0 no (not_a_member)"}; !slices.Equal(got, want) || script.requests[2] != "GET /v1/channels/a/events?cursor=c9" {
		t.Errorf("got %q from %q", got, script.requests)
	}
}

func TestNewRefusesWhatIsNotABaseURL(t *testing.T) {
	for _, url := range []string{"", "127.0.0.1:7420", "localhost:7420", "ws://127.0.0.1", "http://", "http://127.0.0.1/?a=b"} {
		if _, err := dunlin.New(dunlin.Config{URL: url}); err == nil {
			t.Errorf("New accepted %q", url)
		}
	}
}
