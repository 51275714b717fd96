package pushtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/core/push/apns"
	"github.com/dunlin-im/dunlin/protocol"
)

// APNs is a mock of Apple's service.
type APNs struct {
	service
	// Config is an account that it accepts.
	Config apns.Config
	key    *ecdsa.PrivateKey
}

// NewAPNs starts a mock that stops with the test.
func NewAPNs(t testing.TB) *APNs {
	m := &APNs{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	m.start(t)
	m.Config = apns.Config{URL: m.url, Key: privatePEM(m.key), KeyID: "KEY1234567", TeamID: "TEAM123456", Topic: "com.example.chat"}
	m.handle("POST /3/device/{token}", m.serve)
	return m
}

// NewDevice issues a token.
func (m *APNs) NewDevice() *Device {
	return m.add(protocol.PushAddress{Provider: protocol.ProviderAPNs, Token: hex.EncodeToString(random(32))})
}

func (m *APNs) serve(w http.ResponseWriter, r *http.Request, body []byte) error {
	expiration, _ := strconv.ParseInt(r.Header.Get("apns-expiration"), 10, 64)
	switch {
	case r.ProtoMajor != 2:
		return errors.New("APNs speaks only HTTP/2")
	case r.Header.Get("apns-topic") != m.Config.Topic, r.Header.Get("apns-push-type") != "alert", r.Header.Get("apns-priority") != "10", expiration < time.Now().Unix():
		return fmt.Errorf("wrong headers: %v", r.Header)
	case len(body) > maxPayloadBytes:
		return fmt.Errorf("PayloadTooLarge: %d bytes", len(body))
	}
	var payload struct {
		APS struct {
			Alert struct {
				Title string `json:"title"`
				Body  string `json:"body"`
			} `json:"alert"`
			Badge uint64 `json:"badge"`
		} `json:"aps"`
		Data protocol.PushedMessage `json:"data"`
	}
	if err := errors.Join(m.checkToken(r.Header.Get("Authorization")), protocol.Unmarshal(body, &payload)); err != nil {
		return err
	}
	push := protocol.Push{Title: payload.APS.Alert.Title, Body: payload.APS.Alert.Body, Badge: payload.APS.Badge, Data: payload.Data}
	m.offer(w, r.PathValue("token"), push, Answer{Status: http.StatusOK}, Answer{Status: http.StatusBadRequest, Body: `{"reason":"BadDeviceToken"}`})
	return nil
}

func (m *APNs) checkToken(authorization string) error {
	var claims jwt.RegisteredClaims
	token, err := jwt.ParseWithClaims(strings.TrimPrefix(authorization, "bearer "), &claims, func(*jwt.Token) (any, error) { return &m.key.PublicKey, nil },
		jwt.WithValidMethods([]string{"ES256"}), jwt.WithIssuer(m.Config.TeamID), jwt.WithIssuedAt())
	if err == nil && (token.Header["kid"] != m.Config.KeyID || claims.IssuedAt == nil || time.Since(claims.IssuedAt.Time) > time.Hour) {
		return errors.New("the provider token needs the key's id, and an iat in the last hour")
	}
	return err
}
