package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	prepare := func(*server) func(string, *core.Config) {
		return func(_ string, config *core.Config) { config.Webhooks.Rule = mocksOnly }
	}
	features = append(features,
		feature{"WebhookGetsEveryEventInOrder", prepare, testWebhookGetsEveryEventInOrder},
		feature{"WebhookShowsItsFailureAndReplays", prepare, testWebhookShowsItsFailureAndReplays},
		feature{"SendHookDecides", prepare, testSendHookDecides},
	)
}

// receiver is a customer's endpoint for one webhook.
type receiver struct {
	t   *testing.T
	url string
	id  string

	mu     sync.Mutex
	secret string
	status func(protocol.Event) int
	taken  []protocol.Event
	ids    map[string]string // channel and seq → webhook-id
}

// serveMock returns the URL of a handler that outlives the server, whose retries could
// otherwise reach whatever next took its port.
func (s *server) serveMock(handler http.Handler) string {
	listener := httptest.NewServer(handler)
	s.t.Cleanup(func() {
		defer listener.Close()
		s.stop()
	})
	return listener.URL
}

func (s *server) addWebhook(settings protocol.WebhookSettings) *receiver {
	r := &receiver{t: s.t, ids: make(map[string]string), status: func(protocol.Event) int { return ok }}
	r.url = s.serveMock(r)
	settings.URL = r.url
	r.mu.Lock()
	defer r.mu.Unlock()
	hook := must(s.admin().CreateWebhook(bounded(s.t), settings))(s.t)
	r.id, r.secret = hook.ID, hook.Secret
	return r
}

// whole reports whether a request's body arrived, as it may not if its server stops.
func whole(request *http.Request) bool {
	body, err := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !whole(request) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	payload, err := dunlin.ReadWebhook(request, r.secret)
	event := payload.Data
	if err != nil || payload.Type != event.Type || payload.Workspace != protocol.DefaultWorkspace {
		r.t.Errorf("received %+v, %v", payload, err)
	}
	place, id := fmt.Sprint(event.ChannelID, " ", event.Seq), request.Header.Get("webhook-id")
	for otherPlace, otherID := range r.ids {
		if (place == otherPlace) != (id == otherID) {
			r.t.Errorf("%s has the id %s, and %s had %s", place, id, otherPlace, otherID)
		}
	}
	r.ids[place] = id
	status := r.status(event)
	if status == ok {
		r.taken = append(r.taken, event)
	}
	w.WriteHeader(status)
}

func (r *receiver) answer(status func(protocol.Event) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func always(status int) func(protocol.Event) int { return func(protocol.Event) int { return status } }

// through waits for a channel's event, and returns all that was taken from that channel.
func (r *receiver) through(channelID string, seq uint64) (events []protocol.Event) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint("the receiver has ", channelID, " ", seq), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		events = slices.DeleteFunc(slices.Clone(r.taken), func(e protocol.Event) bool { return e.ChannelID != channelID })
		return slices.ContainsFunc(events, func(e protocol.Event) bool { return e.Seq == seq })
	})
	return events
}

// expect is through for a receiver that is to have exactly these types and texts, and
// forgets them.
func (r *receiver) expect(last protocol.Sent, want ...string) {
	r.t.Helper()
	var got []string
	for _, event := range r.through(last.ChannelID, last.Seq) {
		got = append(got, strings.TrimSpace(string(event.Type)+" "+event.Text))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the receiver has %q from %s, want %q", got, last.ChannelID, want)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = slices.DeleteFunc(r.taken, func(e protocol.Event) bool { return e.ChannelID == last.ChannelID })
}

func (s *server) awaitWebhook(r *receiver, what string, holds func(protocol.Webhook) bool) (hook protocol.Webhook) {
	s.t.Helper()
	admin := s.admin()
	eventually(s.t, "the webhook "+what, func() bool {
		hook = must(admin.Webhook(bounded(s.t), r.id))(s.t)
		return holds(hook)
	})
	return hook
}

func testWebhookGetsEveryEventInOrder(t *testing.T, s *server) {
	alice := s.member("alice")
	s.create(protocol.KindPrivate, "old", "alice")
	alice.say("old", "before there was a webhook")
	s.stepClock(time.Second)
	flaky, dead := s.addWebhook(protocol.WebhookSettings{}), s.addWebhook(protocol.WebhookSettings{})
	narrow := s.addWebhook(protocol.WebhookSettings{EventTypes: []protocol.FrameType{protocol.TypeMessage}, ChannelIDs: []string{"old", "temporary"}, TemporaryText: true})
	dead.answer(always(http.StatusBadGateway))
	failed := make(map[string]bool)
	flaky.answer(func(e protocol.Event) int {
		if e.Seq == 3 && !failed[e.ChannelID] {
			failed[e.ChannelID] = true
			return http.StatusInternalServerError
		}
		return ok
	})

	stranger := s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin})
	stranger.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"old"}`)
	stranger.say("old", "another workspace's")
	s.backend().want(http.StatusCreated, "POST /v1/channels", `{"kind":"group","id":"temporary","temporary":true,"members":["alice","bob"]}`)
	fleeting := alice.say("temporary", "fleeting")
	flaky.expect(fleeting, "channel_created", "message")
	narrow.expect(fleeting, "message fleeting")
	must(s.backend().AddMembers(bounded(t), "old", "bob"))(t)
	narrow.expect(alice.say("old", "since"), "message since")

	channels, last := []string{"a", "b", "c"}, make(map[string]uint64)
	for _, id := range channels {
		s.create(protocol.KindPublic, id, "alice")
	}
	for i := range 30 {
		if i == 15 {
			flaky.through("a", last["a"])
			s.interrupt()
		}
		id := channels[i%len(channels)]
		last[id] = alice.say(id, fmt.Sprint(i)).Seq
	}
	// No request follows this restart, so the cores must find the webhooks by themselves.
	s.stop()
	dead.answer(always(ok))
	s.start()
	for _, r := range []*receiver{flaky, dead} {
		for _, id := range channels {
			var highest uint64
			for _, event := range r.through(id, last[id]) {
				if event.Seq > highest+1 {
					t.Fatalf("in %s, seq %d came when only %d had", id, event.Seq, highest)
				}
				highest = max(highest, event.Seq)
			}
		}
	}
	if first := dead.through("old", 4)[0]; first.Type != protocol.TypeMembersAdded {
		t.Errorf("the first event of a channel from before the webhook is %+v", first)
	}
	narrow.mu.Lock()
	defer narrow.mu.Unlock()
	if i := slices.IndexFunc(narrow.taken, func(e protocol.Event) bool { return slices.Contains(channels, e.ChannelID) }); i >= 0 {
		t.Errorf("a webhook for other channels got %+v", narrow.taken[i])
	}
}

func testWebhookShowsItsFailureAndReplays(t *testing.T, s *server) {
	alice, admin := s.member("alice"), s.admin()
	s.create(protocol.KindPublic, "stuck", "alice")
	s.create(protocol.KindPublic, "fine", "alice")
	s.stepClock(time.Second)
	r := s.addWebhook(protocol.WebhookSettings{})
	r.answer(func(e protocol.Event) int {
		if e.ChannelID == "stuck" {
			return http.StatusInternalServerError
		}
		return ok
	})
	deleted, edited := alice.say("stuck", "to be deleted"), alice.say("stuck", "to be edited")
	r.expect(alice.say("fine", "goes on"), "message goes on")
	state := s.awaitWebhook(r, "is failing", func(hook protocol.Webhook) bool { return hook.State.Failing && !hook.State.Incomplete }).State
	if state.ChannelID != "stuck" || state.Seq != deleted.Seq || state.Attempts < 1 || !strings.Contains(state.LastError, "500") ||
		state.FailingSince < deleted.TS || state.WaitingSince != deleted.TS || state.Waiting == 0 {
		t.Errorf("the state is %+v", state)
	}

	// A 410 pauses it. What waits is read afresh when it resumes.
	r.answer(always(http.StatusGone))
	s.awaitWebhook(r, "is paused", func(hook protocol.Webhook) bool { return hook.Paused })
	alice.want(ok, "DELETE "+messagePath(deleted), "")
	alice.want(ok, "PATCH "+messagePath(edited), `{"text":"edited"}`)
	last := alice.say("stuck", "last")
	r.answer(always(ok))
	rotated := must(admin.RotateWebhookSecret(bounded(t), r.id))(t)
	must(admin.UpdateWebhook(bounded(t), r.id, protocol.WebhookUpdate{Paused: new(false)}))(t)
	r.expect(last, "stub", "message edited", "message_deleted", "message_edited edited", "message last")
	s.awaitWebhook(r, "has caught up", func(hook protocol.Webhook) bool { return *hook.State == protocol.WebhookState{} && hook.Secret == "" })

	// The old secret was good for those, and the new one is for these.
	r.mu.Lock()
	r.secret = rotated.Secret
	r.mu.Unlock()
	must(admin.ReplayWebhook(bounded(t), r.id, edited.TS))(t)
	r.expect(last, "message edited", "message_deleted", "message_edited edited", "message last")

	one := "/v1/admin/webhooks/" + r.id
	valid := fmt.Sprintf(`{"url":%q}`, r.url)
	stranger := s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin})
	for request, body := range map[string]string{
		"POST /v1/admin/webhooks": valid, "GET /v1/admin/webhooks": "", "GET " + one: "", "PATCH " + one: valid, "DELETE " + one: "",
		"POST " + one + "/rotate": "", "POST " + one + "/replay": fmt.Sprintf(`{"from":"%s"}`, last.TS),
		"PUT /v1/admin/send-hook": valid, "GET /v1/admin/send-hook": "", "DELETE /v1/admin/send-hook": "", "POST /v1/admin/send-hook/rotate": "",
	} {
		for _, role := range []protocol.Role{protocol.RoleMember, protocol.RoleServer, protocol.RoleCompliance} {
			s.as(protocol.Identity{User: "eve", Role: role}).want(forbidden, request, body)
		}
		if strings.Contains(request, r.id) {
			stranger.want(hidden, request, body)
		}
	}
	if theirs := must(stranger.Webhooks(bounded(t)))(t); len(theirs) > 0 {
		t.Errorf("another workspace lists %+v", theirs)
	}
	// This workspace has no events, so nothing would be dialled even if one were taken.
	for _, body := range []string{`{"url":"https://127.0.0.2/"}`, `{"url":"nowhere"}`, fmt.Sprintf(`{"url":%q,"event_types":["mesage"]}`, r.url)} {
		stranger.want(http.StatusBadRequest, "POST /v1/admin/webhooks", body)
	}
	stranger.want(http.StatusBadRequest, "PUT /v1/admin/send-hook", `{"url":"https://127.0.0.2/"}`)
	admin.want(http.StatusBadRequest, "PATCH "+one, `{"url":""}`)
	admin.want(http.StatusBadRequest, "POST "+one+"/replay", `{"from":"1000000000"}`)
	check(t, admin.DeleteWebhook(bounded(t), r.id))
	admin.want(hidden, "GET "+one, "")
}

func testSendHookDecides(t *testing.T, s *server) {
	alice, admin := s.member("alice"), s.admin()
	s.create(protocol.KindPrivate, "c", "alice")
	var (
		mu     sync.Mutex
		secret string
		asked  []protocol.SendHookPayload
	)
	backend := s.serveMock(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !whole(r) {
			return
		}
		mu.Lock()
		payload, err := dunlin.ReadSendHook(r, secret)
		asked = append(asked, payload)
		mu.Unlock()
		if err != nil {
			t.Error(err)
			return
		}
		switch answer, given := strings.CutPrefix(payload.Data.Text, "answer "); {
		case !given:
			_, _ = io.WriteString(w, `{"action":"allow"}`)
		case answer == "never":
			<-r.Context().Done()
		case answer == "500":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			_, _ = io.WriteString(w, answer)
		}
	}))
	set := func(settings protocol.SendHookSettings) protocol.SendHook {
		settings.URL = backend
		return must(admin.SetSendHook(bounded(t), settings))(t)
	}
	send := func(status int, text string) protocol.Error {
		t.Helper()
		return alice.want(status, "POST /v1/messages", fmt.Sprintf(`{"channel_id":"c","text":%q}`, text)).problem
	}
	mu.Lock()
	secret = set(protocol.SendHookSettings{TimeoutMS: 5000}).Secret
	mu.Unlock()

	const refuse, rewrite = `answer {"action":"refuse","reason":"mind your words"}`, `answer {"action":"rewrite","text":"***","metadata":{"seen":true}}`
	first := alice.say("c", "fine")
	if got := send(forbidden, refuse); got.Code != protocol.CodeRefused || got.Detail != "mind your words" || got.Retryable() {
		t.Errorf("a refusal gives %+v", got)
	}
	send(ok, rewrite)
	for _, failure := range []string{"500", "not JSON", "{}", `{"action":"rewrite","txt":"x"}`, `{"action":"rewrite","text":""}`, `{"action":"rewrite","blocks":[1]}`} {
		if got := send(http.StatusServiceUnavailable, "answer "+failure); !got.Retryable() {
			t.Errorf("the answer %s gives %+v", failure, got)
		}
	}
	alice.want(forbidden, "PATCH "+messagePath(first), fmt.Sprintf(`{"text":%q}`, refuse))
	alice.want(ok, "PATCH "+messagePath(first), fmt.Sprintf(`{"text":%q}`, rewrite))
	if got := alice.history("c"); len(got) != 2 || got[0].Text != "***" || got[1].Text != "***" || string(got[1].Metadata) != `{"seen":true}` {
		t.Errorf("history = %+v", got)
	}
	mu.Lock()
	if sent, edit := asked[0], asked[len(asked)-1]; sent.Type != protocol.TypeBeforeSend || sent.Data.UserID != "alice" || sent.Data.ChannelID != "c" ||
		edit.Type != protocol.TypeBeforeEdit || edit.Data.TS != first.TS {
		t.Errorf("the hook was asked %+v, and last %+v", sent, edit)
	}
	mu.Unlock()

	// The socket's sends pass it too, and keep their order.
	device := alice.dial()
	for i, text := range []string{refuse, "1", "2", "3"} {
		device.writef(`{"type":"send","id":%d,"channel_id":"c","text":%q}`, i+1, text)
	}
	// In a cluster, the next message's event can come before the refusal.
	if got := decode[protocol.ErrorFrame](t, device.until(protocol.TypeError)); got.Code != protocol.CodeRefused {
		t.Errorf("the socket's refusal is %+v", got)
	}
	eventually(t, "the sends are stored", func() bool { return len(alice.history("c")) == 5 })

	// A retry of a stored send succeeds, whatever the hook now says.
	for _, text := range []string{"once", refuse, "answer 500"} {
		alice.want(ok, "POST /v1/messages", fmt.Sprintf(`{"channel_id":"c","text":%q,"idempotency_key":"k"}`, text))
	}
	if got := alice.history("c"); len(got) != 6 {
		t.Errorf("after a send and two retries, history = %+v", got)
	}

	if again := set(protocol.SendHookSettings{TimeoutMS: 20}); again.Secret != "" {
		t.Error("the secret is shown twice")
	}
	send(http.StatusServiceUnavailable, "answer never")
	stranger := s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin})
	stranger.want(hidden, "GET /v1/admin/send-hook", "")
	stranger.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"c"}`)
	stranger.say("c", refuse)
	set(protocol.SendHookSettings{TimeoutMS: 20, AllowOnFailure: true})
	send(ok, "answer never")
	admin.want(http.StatusBadRequest, "PUT /v1/admin/send-hook", fmt.Sprintf(`{"url":%q,"timeout_ms":5001}`, backend))
	if rotated := must(admin.RotateSendHookSecret(bounded(t)))(t); rotated.Secret == "" || rotated.Secret == secret {
		t.Error("rotating gave no new secret")
	}
	check(t, admin.RemoveSendHook(bounded(t)))
	send(ok, refuse)
	alice.wantHistory("c", "***", "***", "1", "2", "3", "once", "answer never", refuse)
}
