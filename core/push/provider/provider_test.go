package provider_test

import (
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/core/push/apns"
	"github.com/dunlin-im/dunlin/core/push/fcm"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/core/push/webpush"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

var hello = protocol.Push{Title: "Alice", Body: "hello <@bob> & 你好", Badge: 7, Data: protocol.PushedMessage{
	Workspace: "acme", RecipientID: "bob", ChannelID: "general", TS: 1798873457000100, ThreadTS: 1798873450000000, UserID: "alice", ChannelBadge: 3,
}}

// rule is what must follow from one of a service's answers.
type rule struct {
	answer  pushtest.Answer
	outcome provider.Outcome
	wait    time.Duration
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testProvider is the contract of every provider.
func testProvider(t *testing.T, p provider.Provider, device *pushtest.Device, rules []rule, malformed ...protocol.PushAddress) {
	defer p.Close()
	to := must(p.Check(device.Address))
	deliver := func(push protocol.Push) protocol.Push {
		t.Helper()
		if result := p.Send(t.Context(), to, push); result.Outcome != provider.Sent {
			t.Fatalf("Send = %+v", result)
		}
		received := device.Received()
		return received[len(received)-1]
	}
	if got := deliver(hello); got != hello {
		t.Errorf("received %+v, want %+v", got, hello)
	}
	largest, id := hello, strings.Repeat(`"`, protocol.MaxIDBytes)
	largest.Title, largest.Data.Workspace, largest.Data.RecipientID, largest.Data.UserID = strings.Repeat("😀", provider.MaxTitleChars), id, id, id
	for _, character := range []string{"a", "<", "\x01", "语", "😀"} {
		largest.Body = strings.Repeat(character, protocol.MaxTextChars)
		if kept, cut := strings.CutSuffix(deliver(largest).Body, "…"); !cut || kept == "" || !strings.HasPrefix(largest.Body, kept) {
			t.Errorf("a long text of %q arrives as %.40q", character, kept)
		}
	}
	for _, rule := range rules {
		device.AnswerWith(func(protocol.Push) pushtest.Answer { return rule.answer })
		if got := p.Send(t.Context(), to, hello); got.Outcome != rule.outcome || got.Wait != rule.wait {
			t.Errorf("%+v gives %+v, want outcome %d and a wait of %v", rule.answer, got, rule.outcome, rule.wait)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := p.Send(ended, to, hello); got.Outcome != provider.Retry || got.Wait <= 0 || strings.Contains(got.Reason, "http") {
		t.Errorf("no answer gives %+v, want a retry whose reason has no URL", got)
	}
	for _, address := range append(malformed, protocol.PushAddress{}) {
		if _, err := p.Check(address); !protocol.HasCode(err, protocol.CodeInvalidArgument) {
			t.Errorf("Check(%.80v) = %v", address, err)
		}
	}
}

func TestAPNs(t *testing.T) {
	mock := pushtest.NewAPNs(t)
	because := func(status int, reason string) pushtest.Answer {
		return pushtest.Answer{Status: status, Body: `{"reason":"` + reason + `"}`}
	}
	p, device := must(apns.New(mock.Config)), mock.NewDevice()
	device.Address.Token = strings.ToUpper(device.Address.Token)
	testProvider(t, p, device, []rule{
		{because(400, "BadDeviceToken"), provider.Gone, 0},
		{because(400, "DeviceTokenNotForTopic"), provider.Gone, 0},
		{because(410, "ExpiredToken"), provider.Gone, 0},
		{because(400, "IdleTimeout"), provider.Retry, time.Second},
		{because(403, "Forbidden"), provider.Refused, 0},
		{because(403, "InvalidProviderToken"), provider.Refused, 0},
		{because(413, "PayloadTooLarge"), provider.Refused, 0},
		{because(429, "TooManyRequests"), provider.Retry, time.Minute},
		{because(503, "Shutdown"), provider.Retry, 15 * time.Minute},
	}, protocol.PushAddress{Token: "../abcd"}, protocol.PushAddress{Token: strings.Repeat("ab", 201)})

	device = mock.NewDevice()
	device.AnswerWith(func(protocol.Push) pushtest.Answer {
		return pushtest.Answer{Status: 410, Body: `{"reason":"Unregistered","timestamp":1798873457000}`}
	})
	if got := p.Send(t.Context(), device.Address, hello); got.Outcome != provider.Gone || got.GoneAt.Unix() != 1798873457 {
		t.Errorf("Unregistered gives %+v", got)
	}
}

func TestFCM(t *testing.T) {
	mock := pushtest.NewFCM(t)
	faultIn := func(field string) pushtest.Answer {
		return pushtest.Answer{Status: 400, Body: `{"error":{"details":[{"errorCode":"INVALID_ARGUMENT"},{"fieldViolations":[{"field":"` + field + `"}]}]}}`}
	}
	testProvider(t, must(fcm.New(mock.Config)), mock.NewDevice(), []rule{
		{pushtest.FCMError(404, "UNREGISTERED"), provider.Gone, 0},
		{pushtest.FCMError(403, "SENDER_ID_MISMATCH"), provider.Gone, 0},
		{faultIn("message.token"), provider.Gone, 0},
		{faultIn("message.data"), provider.Refused, 0},
		{pushtest.Answer{Status: 404, Body: `{"error":{"status":"NOT_FOUND"}}`}, provider.Refused, 0},
		{pushtest.FCMError(401, "THIRD_PARTY_AUTH_ERROR"), provider.Refused, 0},
		{pushtest.FCMError(429, "QUOTA_EXCEEDED"), provider.Retry, time.Minute},
		{pushtest.Answer{Status: 429, RetryAfter: "90"}, provider.Retry, 90 * time.Second},
		{pushtest.Answer{Status: 502, Body: "<html>"}, provider.Retry, 10 * time.Second},
		{pushtest.Answer{Status: 503, RetryAfter: "30"}, provider.Retry, 30 * time.Second},
	}, protocol.PushAddress{Token: "two words"}, protocol.PushAddress{Token: strings.Repeat("a", 1025)})
}

func TestWebPush(t *testing.T) {
	keys := must(webpush.NewKeys())
	config := webpush.Config{Keys: func(context.Context) (webpush.Keys, error) { return keys, nil }, Contact: "mailto:ops@example.com"}
	device := pushtest.NewWebPush(t).NewDevice(keys.Public)

	guarded := webpush.New(config)
	if _, err := guarded.Check(device.Address); err == nil {
		t.Error("an endpoint on loopback is accepted by default")
	}
	if got := guarded.Send(t.Context(), device.Address, hello); got.Reason != netguard.ErrNotPublic.Error() || len(device.Received()) > 0 {
		t.Errorf("by default, a push to loopback gives %+v", got)
	}

	config.Rule.Allowed = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	offCurve, shortAuth := *device.Address.Subscription, *device.Address.Subscription
	offCurve.Keys.P256DH, shortAuth.Keys.Auth = "B"+strings.Repeat("A", 86), "AAAA"
	testProvider(t, webpush.New(config), device, []rule{
		{pushtest.Answer{Status: 404}, provider.Gone, 0},
		{pushtest.Answer{Status: 410}, provider.Gone, 0},
		{pushtest.Answer{Status: 307}, provider.Refused, 0},
		{pushtest.Answer{Status: 413}, provider.Refused, 0},
		{pushtest.Answer{Status: 429, RetryAfter: "20"}, provider.Retry, 20 * time.Second},
		{pushtest.Answer{Status: 500}, provider.Retry, time.Second},
	}, protocol.PushAddress{Subscription: &offCurve}, protocol.PushAddress{Subscription: &shortAuth})
}

func TestBadCredentialsAreRefusedAtStart(t *testing.T) {
	if _, err := apns.New(apns.Config{Key: []byte("not a key")}); err == nil {
		t.Error("APNs takes a key that is not one")
	}
	for _, credentials := range []string{"", "{}", `{"project_id":"p","client_email":"e","token_uri":"u","private_key":"k"}`} {
		if _, err := fcm.New(fcm.Config{Credentials: []byte(credentials)}); err == nil {
			t.Errorf("FCM takes the credentials %q", credentials)
		}
	}
}

func TestFitKeepsAllThatFits(t *testing.T) {
	encode := func(push protocol.Push) ([]byte, error) { return json.Marshal(push.Body) }
	rapid.Check(t, func(t *rapid.T) {
		body, limit := rapid.String().Draw(t, "body"), rapid.IntRange(5, 40).Draw(t, "limit")
		encoded := must(provider.Fit(protocol.Push{Body: body}, limit, encode))
		var got string
		if err := json.Unmarshal(encoded, &got); err != nil || len(encoded) > limit {
			t.Fatalf("Fit = %s, %v", encoded, err)
		}
		if len(must(json.Marshal(body))) <= limit {
			if got != body {
				t.Fatalf("a body that fits became %q", got)
			}
			return
		}
		rest, isPrefix := strings.CutPrefix(body, strings.TrimSuffix(got, "…"))
		next, _ := utf8.DecodeRuneInString(rest)
		if !isPrefix || len(must(json.Marshal(got+string(next)))) <= limit {
			t.Fatalf("%q is not the longest prefix that fits", got)
		}
	})
}
