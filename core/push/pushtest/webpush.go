package pushtest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

var (
	vapidHeader  = regexp.MustCompile(`^vapid t=(\S+), ?k=(\S+)$`)
	vapidContact = regexp.MustCompile(`^(mailto:[^:]+@|https://)`)
)

// WebPush is a mock of a browser's push service, and of the browser behind it.
type WebPush struct{ service }

// NewWebPush starts a mock that stops with the test.
func NewWebPush(t testing.TB) *WebPush {
	m := new(WebPush)
	m.start(t)
	return m
}

// NewDevice makes a subscription that takes only pushes signed for serverKey.
func (m *WebPush) NewDevice(serverKey string) *Device {
	key, auth, path := must(ecdh.P256().GenerateKey(rand.Reader)), random(16), "/push/"+rand.Text()
	keys := protocol.PushSubscriptionKeys{P256DH: base64.RawURLEncoding.EncodeToString(key.PublicKey().Bytes()), Auth: base64.RawURLEncoding.EncodeToString(auth)}
	device := &Device{Address: protocol.PushAddress{Provider: protocol.ProviderWebPush, Subscription: &protocol.PushSubscription{Endpoint: m.url + path, Keys: keys}}}
	m.handle("POST "+path, func(w http.ResponseWriter, r *http.Request, body []byte) error {
		if _, err := strconv.ParseUint(r.Header.Get("TTL"), 10, 31); err != nil || r.Header.Get("Content-Encoding") != "aes128gcm" || len(body) > maxPayloadBytes {
			return fmt.Errorf("%d bytes, with the headers %v", len(body), r.Header)
		}
		plain, err := decrypt(body, key, auth)
		var push protocol.Push
		if err = errors.Join(err, m.checkVAPID(r.Header.Get("Authorization"), serverKey), protocol.Unmarshal(plain, &push)); err == nil {
			device.offer(w, push, Answer{Status: http.StatusCreated})
		}
		return err
	})
	return device
}

// checkVAPID follows RFC 8292.
func (m *WebPush) checkVAPID(authorization, serverKey string) error {
	match := vapidHeader.FindStringSubmatch(authorization)
	if match == nil || match[2] != serverKey {
		return errors.New("the push is not signed with the key that the subscription was made for")
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(match[1], &claims, func(*jwt.Token) (any, error) {
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), must(base64.RawURLEncoding.DecodeString(serverKey)))
	}, jwt.WithValidMethods([]string{"ES256"}), jwt.WithAudience(m.url), jwt.WithExpirationRequired())
	if err == nil && (time.Until(claims.ExpiresAt.Time) > 24*time.Hour || !vapidContact.MatchString(claims.Subject)) {
		return fmt.Errorf("wrong exp or sub in %+v", claims)
	}
	return err
}

// decrypt follows RFC 8291: a salt, the record size and the sender's key, then one record.
func decrypt(body []byte, key *ecdh.PrivateKey, auth []byte) ([]byte, error) {
	const headerBytes, pointBytes = 86, 65
	if len(body) < headerBytes || body[20] != pointBytes || int(binary.BigEndian.Uint32(body[16:])) < len(body)-headerBytes {
		return nil, errors.New("the body is not one aes128gcm record")
	}
	salt, point, record := body[:16], body[21:headerBytes], body[headerBytes:]
	sender, err := ecdh.P256().NewPublicKey(point)
	if err != nil {
		return nil, err
	}
	secret := must(hkdf.Key(sha256.New, must(key.ECDH(sender)), auth, "WebPush: info\x00"+string(key.PublicKey().Bytes())+string(point), 32))
	derive := func(what string, length int) []byte {
		return must(hkdf.Key(sha256.New, secret, salt, "Content-Encoding: "+what+"\x00", length))
	}
	padded, err := must(cipher.NewGCM(must(aes.NewCipher(derive("aes128gcm", 16))))).Open(nil, derive("nonce", 12), record, nil)
	plain, delimited := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{2})
	if err == nil && !delimited {
		err = errors.New("the record lacks its padding delimiter")
	}
	return plain, err
}
