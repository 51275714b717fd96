package token

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

// keyHost is an identity provider on loopback, and the verifier's clock.
type keyHost struct {
	t       *testing.T
	url     string
	keys    atomic.Pointer[jwkset.JWKSMarshal] // nil while the host is down
	onFetch atomic.Pointer[func()]
	fetches atomic.Int64
	skipped atomic.Int64
}

func newKeyHost(t *testing.T) *keyHost {
	h := &keyHost{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h.fetches.Add(1)
		if hook := h.onFetch.Load(); hook != nil {
			(*hook)()
		}
		if keys := h.keys.Load(); keys != nil {
			_ = json.NewEncoder(w).Encode(keys)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

// publish serves the keys by id, beside one of a type that nobody knows.
func (h *keyHost) publish(keys map[string]crypto.Signer) {
	set := jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{{KTY: "future", KID: "future"}}}
	for kid, key := range keys {
		metadata := jwkset.JWKMetadataOptions{KID: kid}
		if kid == "for encryption" {
			metadata.USE = jwkset.UseEnc
		}
		jwk, err := jwkset.NewJWKFromKey(key.Public(), jwkset.JWKOptions{Metadata: metadata})
		check(h.t, err)
		set.Keys = append(set.Keys, jwk.Marshal())
	}
	h.keys.Store(&set)
}

func (h *keyHost) verifier(secret []byte) *Verifier {
	v, err := NewVerifier(h.t.Context(), Config{Secrets: FixedSecret(secret), JWKSURL: h.url, Issuer: issuer, Audience: audience})
	check(h.t, err)
	start := time.Now()
	v.keys.now = func() time.Time { return start.Add(time.Duration(h.skipped.Load())) }
	return v
}

func (h *keyHost) skip(d time.Duration) { h.skipped.Add(int64(d)) }

func newEdKey(t *testing.T) ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	return key
}

func TestVerifyThroughJWKS(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	edKey, encryptionKey := newEdKey(t), newEdKey(t)
	host := newKeyHost(t)
	host.publish(map[string]crypto.Signer{"rsa": rsaKey, "ec": ecKey, "ed": edKey, "for encryption": encryptionKey})
	both, jwksOnly := host.verifier(secret), host.verifier(nil)
	own, err := Sign(secret, protocol.Identity{User: "alice"}, time.Now().Add(time.Hour))
	check(t, err)

	with := func(changes jwt.MapClaims) string { return mint(t, jwt.SigningMethodEdDSA, edKey, "ed", changes) }
	const invalid = protocol.CodeInvalidToken
	for _, tt := range []struct {
		name     string
		verifier *Verifier
		raw      string
		code     protocol.Code
		detail   string
	}{
		{"RS256", both, mint(t, jwt.SigningMethodRS256, rsaKey, "rsa", nil), "", ""},
		{"ES256", both, mint(t, jwt.SigningMethodES256, ecKey, "ec", nil), "", ""},
		{"EdDSA", both, with(nil), "", ""},
		{"no kid", both, mint(t, jwt.SigningMethodES256, ecKey, "", nil), "", ""},
		{"several audiences", both, with(jwt.MapClaims{"aud": []string{"other", audience}}), "", ""},
		{"HS256 needs no issuer", both, own, "", ""},
		{"another issuer", both, with(jwt.MapClaims{"iss": "other"}), invalid, "iss"},
		{"no audience", both, with(jwt.MapClaims{"aud": nil}), invalid, "aud"},
		{"expired", both, with(jwt.MapClaims{"exp": 1}), protocol.CodeTokenExpired, "expired"},
		{"another key", both, mint(t, jwt.SigningMethodEdDSA, newEdKey(t), "ed", nil), invalid, "signature"},
		{"a key of another type", both, mint(t, jwt.SigningMethodES256, ecKey, "rsa", nil), invalid, "signature"},
		{"a key that is not for signing", both, mint(t, jwt.SigningMethodEdDSA, encryptionKey, "for encryption", nil), invalid, "no signing key"},
		{"PS256", both, mint(t, jwt.SigningMethodPS256, rsaKey, "rsa", nil), invalid, "algorithm"},
		{"a public key as the secret", both, mint(t, jwt.SigningMethodHS256, []byte(edKey.Public().(ed25519.PublicKey)), "ed", nil), invalid, "signature"},
		{"an empty secret", jwksOnly, mint(t, jwt.SigningMethodHS256, []byte{}, "", nil), invalid, "no secret"},
	} {
		t.Run(tt.name, func(t *testing.T) { wantVerdict(t, tt.verifier, tt.raw, tt.code, tt.detail) })
	}
}

// A backend's tokens are checked throughout, by several callers at once.
func TestKeysRotate(t *testing.T) {
	oldKey, newKey := newEdKey(t), newEdKey(t)
	oldToken, newToken := mint(t, jwt.SigningMethodEdDSA, oldKey, "old", nil), mint(t, jwt.SigningMethodEdDSA, newKey, "new", nil)
	host := newKeyHost(t)
	host.publish(map[string]crypto.Signer{"old": oldKey})
	v := host.verifier(nil)
	whileChecking := func(change func(), tokens ...string) {
		var callers sync.WaitGroup
		for _, raw := range slices.Repeat(tokens, 4) {
			callers.Go(func() {
				for range 10 {
					wantVerdict(t, v, raw, "", "")
				}
			})
		}
		change()
		callers.Wait()
	}

	whileChecking(func() { host.publish(map[string]crypto.Signer{"old": oldKey, "new": newKey}) }, oldToken)
	whileChecking(func() {}, oldToken, newToken)
	whileChecking(func() { host.publish(map[string]crypto.Signer{"new": newKey}) }, oldToken, newToken)
	whileChecking(func() { host.skip(keysMaxAge) }, newToken)
	wantVerdict(t, v, oldToken, protocol.CodeInvalidToken, "no signing key")
}

func TestUnknownKeyIDsShareOneFetchThatHoldsUpNobodyElse(t *testing.T) {
	key := newEdKey(t)
	host := newKeyHost(t)
	host.publish(map[string]crypto.Signer{"known": key})
	v := host.verifier(nil)
	entered, release := make(chan struct{}, 1), make(chan struct{})
	host.onFetch.Store(new(func() {
		entered <- struct{}{}
		<-release
	}))

	var clients sync.WaitGroup
	for i := range 50 {
		raw := mint(t, jwt.SigningMethodEdDSA, key, fmt.Sprint("unknown", i), nil)
		clients.Go(func() { wantVerdict(t, v, raw, protocol.CodeInvalidToken, "no signing key") })
	}
	<-entered
	wantVerdict(t, v, mint(t, jwt.SigningMethodEdDSA, key, "known", nil), "", "")
	close(release)
	clients.Wait()
	if got := host.fetches.Load(); got != 2 {
		t.Errorf("%d fetches, want one at start-up and one more", got)
	}
}

func TestAHostThatIsDown(t *testing.T) {
	key := newEdKey(t)
	raw := mint(t, jwt.SigningMethodEdDSA, key, "k", nil)
	host := newKeyHost(t)
	v := host.verifier(secret)
	wantVerdict(t, v, raw, protocol.CodeUnavailable, "could not be fetched")
	wantVerdict(t, v, mint(t, jwt.SigningMethodHS256, secret, "", nil), "", "")

	host.publish(map[string]crypto.Signer{"k": key})
	host.skip(fetchSpacing)
	wantVerdict(t, v, raw, "", "")

	host.keys.Store(nil)
	host.skip(keysMaxAge)
	wantVerdict(t, v, raw, "", "")
	wantVerdict(t, v, mint(t, jwt.SigningMethodEdDSA, key, "perhaps new", nil), protocol.CodeUnavailable, "could not be fetched")
}
