package token

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

// notBeforeLeeway lets a token from a backend whose clock runs ahead work at once.
// Expiry gets no leeway.
const notBeforeLeeway = time.Minute

// Config says whose tokens to accept. It needs a secret, JWKSURL or both.
type Config struct {
	// Secrets check HS256 tokens. With none they are refused.
	Secrets *Secrets
	// JWKSURL serves the keys that check RS256, ES256 and EdDSA tokens.
	JWKSURL string
	// Issuer and Audience are required of tokens checked through JWKSURL, since an
	// identity provider signs for other applications with the same keys.
	Issuer, Audience string
	// Logger is told when the JWKS cannot be fetched. Nil discards.
	Logger *slog.Logger
}

// Verifier checks tokens. It is safe for concurrent use and starts no goroutine.
type Verifier struct {
	secrets          *Secrets // nil without any
	keys             *keySet  // nil without a JWKS URL
	issuer, audience string
	parser           *jwt.Parser
}

// NewVerifier returns a verifier. With a JWKS URL it tries one fetch, bounded by
// ctx and a short timeout; a failure is logged, and Verify tries again.
func NewVerifier(ctx context.Context, cfg Config) (*Verifier, error) {
	v := &Verifier{
		secrets:  cfg.Secrets,
		issuer:   cfg.Issuer,
		audience: cfg.Audience,
		parser:   jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding()),
	}
	switch {
	case cfg.JWKSURL == "" && v.secrets == nil:
		return nil, errors.New("checking tokens needs a secret or a JWKS URL")
	case cfg.JWKSURL == "" && (cfg.Issuer != "" || cfg.Audience != ""):
		return nil, errors.New("an issuer and an audience apply only to tokens checked through a JWKS URL, and none is set")
	case cfg.JWKSURL == "":
		return v, nil
	case cfg.Issuer == "" || cfg.Audience == "":
		return nil, errors.New("a JWKS URL needs both an issuer and an audience")
	}
	keys, err := newKeySet(ctx, cfg.JWKSURL, cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	v.keys = keys
	return v, nil
}

// Verify returns a token's claims. Its error is a *protocol.Error that never
// holds the token: invalid_token, token_expired, or unavailable when the key may
// exist but the JWKS could not be fetched.
func (v *Verifier) Verify(ctx context.Context, raw string) (Claims, error) {
	switch {
	case raw == "":
		return Claims{}, invalid("the token is missing")
	case len(raw) > protocol.MaxHelloBytes:
		return Claims{}, invalid("the token is longer than %d bytes", protocol.MaxHelloBytes)
	}
	var (
		claims payload
		held   *heldSecrets // nil unless the token is an HS256 one
		now    = time.Now()
	)
	parsed, err := v.parser.ParseWithClaims(raw, &claims, func(t *jwt.Token) (any, error) {
		if t.Method == jwt.SigningMethodHS256 && v.secrets != nil {
			held = v.secrets.at(now)
			return held.key, nil
		}
		return v.publicKey(ctx, t)
	})
	// A secret works from the moment that it is written.
	if held != nil && errors.Is(err, jwt.ErrTokenSignatureInvalid) && !v.secrets.since(now).equal(held) {
		return v.Verify(ctx, raw)
	}
	if err != nil {
		return Claims{}, describe(err)
	}
	if parsed.Method != jwt.SigningMethodHS256 {
		now = time.Now() // it may have waited for the keys
		if claims.Issuer != v.issuer {
			return Claims{}, invalid("the token's iss claim is not the configured issuer")
		}
		if !slices.Contains(claims.Audience, v.audience) {
			return Claims{}, invalid("the token's aud claim lacks the configured audience")
		}
	}
	return claims.check(now)
}

func (v *Verifier) publicKey(ctx context.Context, t *jwt.Token) (any, error) {
	switch t.Method {
	case jwt.SigningMethodHS256:
		return nil, invalid("HS256 tokens are not accepted, as the server has no secret")
	case jwt.SigningMethodRS256, jwt.SigningMethodES256, jwt.SigningMethodEdDSA:
		if v.keys == nil {
			return nil, invalid("%s tokens are not accepted, as the server has no JWKS URL", t.Method.Alg())
		}
		return v.keys.find(ctx, t)
	case jwt.SigningMethodNone:
		return nil, invalid("the token is unsigned")
	default:
		return nil, unsupportedAlgorithm()
	}
}

func (p *payload) check(now time.Time) (Claims, error) {
	id := p.identity()
	if err := id.Validate(); err != nil {
		return Claims{}, invalid("the token's claims are not valid: %s", protocol.AsError(err).Detail)
	}
	switch {
	case p.ExpiresAt == nil:
		return Claims{}, invalid("the token has no exp claim")
	case !now.Before(p.ExpiresAt.Time):
		return Claims{}, Expired(p.ExpiresAt.Time)
	case p.NotBefore != nil && now.Add(notBeforeLeeway).Before(p.NotBefore.Time):
		return Claims{}, invalid("the token is not valid before %s", p.NotBefore.UTC().Format(time.RFC3339))
	case p.IssuedAt != nil && now.Add(notBeforeLeeway).Before(p.IssuedAt.Time):
		// No revocation could reach such a token.
		return Claims{}, invalid("the token's iat claim is in the future; it must be in Unix seconds")
	}
	claims := Claims{Bearer: protocol.Bearer{Identity: id}, Expires: p.ExpiresAt.Time}
	if p.IssuedAt != nil {
		claims.IssuedAt = p.IssuedAt.Unix()
	}
	return claims, nil
}

// describe replaces the library's text, which can quote parts of the token.
func describe(err error) *protocol.Error {
	if own, ok := errors.AsType[*protocol.Error](err); ok {
		return own
	}
	switch {
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return invalid("the token's signature does not match")
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return unsupportedAlgorithm()
	default:
		return invalid("the token is not a well-formed JWT, or one of its claims has the wrong type")
	}
}

// Expired returns the refusal of a token that lasted until at.
func Expired(at time.Time) *protocol.Error {
	return protocol.Errorf(protocol.CodeTokenExpired, "the token expired at %s", at.UTC().Format(time.RFC3339))
}

func unsupportedAlgorithm() *protocol.Error {
	return invalid("the token's algorithm is not HS256, RS256, ES256 or EdDSA")
}

func invalid(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidToken, format, args...)
}
