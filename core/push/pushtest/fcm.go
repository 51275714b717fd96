package pushtest

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/core/push/fcm"
	"github.com/dunlin-im/dunlin/protocol"
)

const fcmAccount = "chat@example.com"

var (
	// fcmKey is shared, and short, since an RSA key is slow to make.
	fcmKey      = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 1024)) })
	reservedKey = regexp.MustCompile(`^(from$|message_type$|gcm|google)`)
	fcmDuration = regexp.MustCompile(`^\d+(\.\d+)?s$`)
)

// FCM is a mock of Google's service, and of the endpoint that gives its access tokens.
type FCM struct {
	service
	// Config is an account that it accepts.
	Config      fcm.Config
	accessToken string
}

// NewFCM starts a mock that stops with the test.
func NewFCM(t testing.TB) *FCM {
	m := &FCM{accessToken: rand.Text()}
	m.start(t)
	m.Config = fcm.Config{URL: m.url, Credentials: fmt.Appendf(nil,
		`{"type":"service_account","project_id":"chat","private_key_id":"1","private_key":%q,"client_email":%q,"token_uri":%q}`,
		privatePEM(fcmKey()), fcmAccount, m.url+"/token")}
	m.handle("POST /token", m.signIn)
	m.handle("POST /v1/projects/chat/messages:send", m.serve)
	return m
}

// NewDevice issues a token.
func (m *FCM) NewDevice() *Device {
	return m.add(protocol.PushAddress{Provider: protocol.ProviderFCM, Token: rand.Text() + ":APA91b-" + rand.Text()})
}

// FCMError returns the answer for one of FCM's own error codes.
func FCMError(status int, code string) Answer {
	return Answer{Status: status, Body: fmt.Sprintf(
		`{"error":{"code":%d,"details":[{"@type":"type.googleapis.com/google.firebase.fcm.v1.FcmError","errorCode":%q}]}}`, status, code)}
}

func (m *FCM) signIn(w http.ResponseWriter, _ *http.Request, body []byte) error {
	form, _ := url.ParseQuery(string(body))
	var claims struct {
		jwt.RegisteredClaims
		Scope string `json:"scope"`
	}
	_, err := jwt.ParseWithClaims(form.Get("assertion"), &claims, func(*jwt.Token) (any, error) { return &fcmKey().PublicKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(fcmAccount), jwt.WithAudience(m.url+"/token"), jwt.WithExpirationRequired())
	if err != nil {
		return err
	}
	if form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" || claims.Scope != "https://www.googleapis.com/auth/firebase.messaging" {
		return errors.New("wrong grant type or scope")
	}
	Answer{Status: http.StatusOK, Body: fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer","expires_in":3599}`, m.accessToken)}.write(w)
	return nil
}

// fcmRequest has only fields that FCM knows, since it refuses any other.
type fcmRequest[Data any] struct {
	Message struct {
		Token        string `json:"token"`
		Notification struct {
			Title string `json:"title"`
			Body  string `json:"body"`
		} `json:"notification"`
		Data    Data `json:"data"`
		Android struct {
			Priority     string `json:"priority"`
			TTL          string `json:"ttl"`
			Notification struct {
				Count uint64 `json:"notification_count"`
				Tag   string `json:"tag"`
			} `json:"notification"`
		} `json:"android"`
		APNs struct {
			Payload struct {
				APS struct {
					Badge    uint64 `json:"badge"`
					Sound    string `json:"sound"`
					ThreadID string `json:"thread-id"`
				} `json:"aps"`
			} `json:"payload"`
		} `json:"apns"`
	} `json:"message"`
}

func (m *FCM) serve(w http.ResponseWriter, r *http.Request, body []byte) error {
	if r.Header.Get("Authorization") != "Bearer "+m.accessToken || r.Header.Get("Content-Type") != "application/json" {
		return fmt.Errorf("wrong headers: %v", r.Header)
	}
	var asGoogleReads fcmRequest[map[string]string]
	var asAppReads fcmRequest[protocol.PushedMessage]
	if err := errors.Join(protocol.UnmarshalRequest(body, &asGoogleReads), protocol.Unmarshal(body, &asAppReads)); err != nil {
		return err
	}
	message := asAppReads.Message
	size := len("title") + len(message.Notification.Title) + len("body") + len(message.Notification.Body)
	for key, value := range asGoogleReads.Message.Data {
		if size += len(key) + len(value); reservedKey.MatchString(key) {
			return fmt.Errorf("the data key %q is reserved", key)
		}
	}
	if size > maxPayloadBytes || !fcmDuration.MatchString(message.Android.TTL) {
		return fmt.Errorf("INVALID_ARGUMENT: %d bytes, with a ttl of %q", size, message.Android.TTL)
	}
	push := protocol.Push{Title: message.Notification.Title, Body: message.Notification.Body, Badge: message.APNs.Payload.APS.Badge, Data: message.Data}
	push.Data.ChannelBadge = message.Android.Notification.Count // what the launcher shows
	m.offer(w, message.Token, push, Answer{Status: http.StatusOK, Body: `{"name":"projects/chat/messages/1"}`}, FCMError(http.StatusNotFound, "UNREGISTERED"))
	return nil
}
