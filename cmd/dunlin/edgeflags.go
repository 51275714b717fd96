package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/web"
)

// edgeFlags configure the part of a server that clients reach.
type edgeFlags struct {
	Listen         string   `default:"${listen}" placeholder:"HOST:PORT" group:"Network" help:"Where to serve: TCP, and UDP for WebTransport (${default})."`
	PublicURL      string   `placeholder:"URL" group:"Network" help:"The address that clients are told to connect to. By default, the one that they asked."`
	AllowOrigin    []string `placeholder:"ORIGIN" group:"Network" help:"Let pages from these web origins call and connect, such as https://app.example.com."`
	NoWebTransport bool     `name:"no-webtransport" group:"Network" help:"Serve WebSocket only, and open no UDP port."`
	NoPages        bool     `group:"Network" help:"Serve neither the chat page nor the admin console."`
	TrustedProxy   []string `placeholder:"CIDR" group:"Network" help:"Believe X-Forwarded-For from these addresses or networks, such as 10.0.0.0/8."`
	addressLimitFlags

	TLSCert        string   `placeholder:"FILE" group:"TLS" help:"A PEM certificate chain. It is read again when it changes."`
	TLSKey         string   `placeholder:"FILE" group:"TLS" help:"The certificate's PEM key."`
	ACMEDomain     []string `placeholder:"NAME" group:"TLS" help:"Get certificates for these names, accepting the authority's terms. Their port 443 must reach --listen."`
	ACMEEmail      string   `placeholder:"ADDRESS" group:"TLS" help:"Where the authority can reach you."`
	ACMEDirectory  string   `placeholder:"URL" group:"TLS" help:"An ACME authority other than Let's Encrypt."`
	BehindTLSProxy bool     `group:"TLS" help:"Allow plain HTTP beyond loopback, because a proxy ends TLS."`

	tokenSecretFlags
	JWKSURL       string `name:"jwks-url" placeholder:"URL" group:"Tokens" help:"Also accept RS256, ES256 and EdDSA tokens signed with these keys."`
	TokenIssuer   string `placeholder:"ISS" group:"Tokens" help:"The iss that those tokens must have."`
	TokenAudience string `placeholder:"AUD" group:"Tokens" help:"The aud that those tokens must have."`
}

// config returns the edge's configuration, but for its verifier.
func (f *edgeFlags) config(certificates string, logger *slog.Logger) (edge.Config, error) {
	config := edge.Config{
		Listen:              f.Listen,
		PublicURL:           f.PublicURL,
		AllowedOrigins:      f.AllowOrigin,
		DisableWebTransport: f.NoWebTransport,
		TLSCertFile:         f.TLSCert,
		TLSKeyFile:          f.TLSKey,
		ACME:                edge.ACMEConfig{Domains: f.ACMEDomain, Email: f.ACMEEmail, DirectoryURL: f.ACMEDirectory, StorageDir: certificates},
		BehindProxy:         f.BehindTLSProxy,
		TrustedProxies:      f.TrustedProxy,
		Logger:              logger,
	}
	if !f.NoPages {
		config.Pages = web.Pages{}
	}
	if f.JWKSURL == "" && (f.TokenIssuer != "" || f.TokenAudience != "") {
		return config, errors.New("--token-issuer and --token-audience apply only to tokens checked through --jwks-url")
	}
	return config, config.Validate()
}

// addTokens gives config what follows from the token secrets, which may be nil.
func (f *edgeFlags) addTokens(ctx context.Context, config *edge.Config, secrets *token.Secrets) (err error) {
	if config.SignInSecrets = secrets; secrets != nil {
		host, _ := os.Hostname() // without one, the address alone tells edges apart
		config.ResetSecret = fmt.Appendf(nil, "%s\x00%s\x00%s", secrets.Current(), host, f.Listen)
	}
	config.Verifier, err = token.NewVerifier(ctx, token.Config{Secrets: secrets, JWKSURL: f.JWKSURL, Issuer: f.TokenIssuer, Audience: f.TokenAudience, Logger: config.Logger})
	return err
}
