package token

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

var secret = []byte(strings.Repeat("s", MinSecretBytes))

const issuer, audience = "https://id.example.com", "dunlin"

// mint signs valid claims with changes applied; a nil value removes a claim.
func mint(t *testing.T, method jwt.SigningMethod, key any, kid string, changes jwt.MapClaims) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": "alice", "exp": time.Now().Add(time.Hour).Unix(), "iss": issuer, "aud": audience}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	unsigned := jwt.NewWithClaims(method, claims)
	if kid != "" {
		unsigned.Header["kid"] = kid
	}
	signed, err := unsigned.SignedString(key)
	check(t, err)
	return signed
}

// wantVerdict expects success if code is empty, and otherwise that error with detail in it.
func wantVerdict(t *testing.T, v *Verifier, raw string, code protocol.Code, detail string) {
	t.Helper()
	_, err := v.Verify(t.Context(), raw)
	if code == "" && err == nil {
		return
	}
	if !protocol.HasCode(err, code) || !strings.Contains(err.Error(), detail) {
		t.Errorf("Verify = %v, want %q with %q", err, code, detail)
	} else if raw != "" && strings.Contains(err.Error(), raw) {
		t.Errorf("the error holds the token: %v", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASignedTokenVerifies(t *testing.T) {
	v, err := NewVerifier(t.Context(), Config{Secrets: FixedSecret(secret)})
	check(t, err)
	began, expires := time.Now().Unix(), time.Now().Add(time.Hour).Truncate(time.Second)
	for signed, want := range map[protocol.Identity]protocol.Identity{
		{User: "alice"}: {User: "alice", Workspace: protocol.DefaultWorkspace},
		{User: "bot", Workspace: "acme", Role: protocol.RoleServer}: {User: "bot", Workspace: "acme", Role: protocol.RoleServer},
	} {
		raw, err := Sign(secret, signed, expires)
		check(t, err)
		if got, err := v.Verify(t.Context(), raw); err != nil || got.Identity != want || !got.Expires.Equal(expires) || got.IssuedAt < began {
			t.Errorf("Verify = %+v, %v; want %+v until %v", got, err, want, expires)
		}
	}
}

func TestSignRefusesWhatCouldNotBeVerified(t *testing.T) {
	if _, err := Sign(nil, protocol.Identity{User: "alice"}, time.Now()); err == nil {
		t.Error("signed with no secret")
	}
	if _, err := Sign(secret, protocol.Identity{User: "alice", Role: "root"}, time.Now()); err == nil {
		t.Error("signed an unknown role")
	}
}

func TestVerifyWithASecret(t *testing.T) {
	v, err := NewVerifier(t.Context(), Config{Secrets: FixedSecret(secret)})
	check(t, err)
	with := func(changes jwt.MapClaims) string { return mint(t, jwt.SigningMethodHS256, secret, "", changes) }
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	const invalid = protocol.CodeInvalidToken
	for _, tt := range []struct {
		name, raw string
		code      protocol.Code
		detail    string
	}{
		{"an issuer whose clock is a little ahead", with(jwt.MapClaims{"nbf": in(30 * time.Second), "iat": in(30 * time.Second)}), "", ""},
		{"expired", with(jwt.MapClaims{"exp": in(-time.Second)}), protocol.CodeTokenExpired, "expired at"},
		{"not yet valid", with(jwt.MapClaims{"nbf": in(time.Hour)}), invalid, "not valid before"},
		{"an iat in milliseconds", with(jwt.MapClaims{"iat": time.Now().UnixMilli()}), invalid, "iat claim is in the future"},
		{"empty", "", invalid, "missing"},
		{"too long", strings.Repeat("x", protocol.MaxHelloBytes+1), invalid, "longer"},
		{"not a JWT", "a.b.c", invalid, "well-formed"},
		{"no exp", with(jwt.MapClaims{"exp": nil}), invalid, "no exp"},
		{"no sub", with(jwt.MapClaims{"sub": nil}), invalid, "sub is required"},
		{"a numeric sub", with(jwt.MapClaims{"sub": 42}), invalid, "wrong type"},
		{"an empty ws", with(jwt.MapClaims{"ws": ""}), invalid, "ws is required"},
		{"a control character", with(jwt.MapClaims{"ws": "a\x00b"}), invalid, "control"},
		{"an unknown role", with(jwt.MapClaims{"role": "root"}), invalid, "role"},
		{"another secret", mint(t, jwt.SigningMethodHS256, []byte("other"), "", nil), invalid, "signature"},
		{"another secret, and expired", mint(t, jwt.SigningMethodHS256, []byte("other"), "", jwt.MapClaims{"exp": 1}), invalid, "signature"},
		{"unsigned", mint(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil), invalid, "unsigned"},
		{"HS512", mint(t, jwt.SigningMethodHS512, secret, "", nil), invalid, "algorithm"},
		{"EdDSA with no JWKS", mint(t, jwt.SigningMethodEdDSA, newEdKey(t), "k", nil), invalid, "no JWKS"},
	} {
		t.Run(tt.name, func(t *testing.T) { wantVerdict(t, v, tt.raw, tt.code, tt.detail) })
	}
}

func TestConfigsThatAreRefused(t *testing.T) {
	host := newKeyHost(t)
	for name, cfg := range map[string]Config{
		"no key at all":             {},
		"a JWKS with no issuer":     {JWKSURL: host.url, Audience: audience},
		"a JWKS with no audience":   {JWKSURL: host.url, Issuer: issuer},
		"an issuer with no JWKS":    {Secrets: FixedSecret(secret), Issuer: issuer},
		"a JWKS URL with no scheme": {JWKSURL: "keys.json", Issuer: issuer, Audience: audience},
	} {
		if _, err := NewVerifier(t.Context(), cfg); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
