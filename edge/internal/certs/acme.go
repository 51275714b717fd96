package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"
	"go.uber.org/zap"
)

// ChallengeProtocol must be among the ALPN protocols of a listener that uses [ACME].
const ChallengeProtocol = acmez.ACMETLS1Protocol

// ACMEConfig says which certificates to get, and from whom.
type ACMEConfig struct {
	// Domains must resolve to this server, and their port 443 must reach its
	// listener. Setting any accepts the authority's terms of service.
	Domains []string
	// Email is optional, and lets the authority reach the operator.
	Email string
	// DirectoryURL names the authority. The default is Let's Encrypt.
	DirectoryURL string
	// StorageDir keeps the account, the certificates and their keys. It is required.
	StorageDir string
}

// ACME gets and renews certificates. It proves control by TLS-ALPN on the edge's
// own listener, so it opens no port.
type ACME struct {
	cache  *certmagic.Cache
	magic  *certmagic.Config
	cancel context.CancelFunc
}

// StartACME loads stored certificates and asks for missing ones in the background,
// retrying until Close. Handshakes for a domain fail until it has one.
func StartACME(cfg ACMEConfig, listener *net.TCPAddr, log *slog.Logger) (*ACME, error) {
	logger := zap.New(slogCore{log.With("component", "acme")})
	a := new(ACME)
	a.cache = certmagic.NewCache(certmagic.CacheOptions{
		Logger:           logger,
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return a.magic, nil },
	})
	a.magic = certmagic.New(a.cache, certmagic.Config{
		Logger:            logger,
		Storage:           &certmagic.FileStorage{Path: cfg.StorageDir},
		DefaultServerName: cfg.Domains[0],
	})
	// certmagic tries to bind the challenge's address, and on finding it taken
	// leaves the challenge to whoever holds it.
	issuer := certmagic.ACMEIssuer{
		CA:                   cfg.DirectoryURL,
		Email:                cfg.Email,
		Agreed:               true,
		DisableHTTPChallenge: true,
		AltTLSALPNPort:       listener.Port,
		Logger:               logger,
	}
	if !listener.IP.IsUnspecified() {
		issuer.ListenHost = listener.IP.String()
	}
	a.magic.Issuers = []certmagic.Issuer{certmagic.NewACMEIssuer(a.magic, issuer)}

	ctx, cancel := context.WithCancel(context.Background())
	a.cancel = cancel
	if err := a.magic.ManageAsync(ctx, cfg.Domains); err != nil {
		a.Close()
		return nil, fmt.Errorf("manage certificates by ACME: %w", err)
	}
	return a, nil
}

// GetCertificate suits [tls.Config], and answers challenges too.
func (a *ACME) GetCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	return a.magic.GetCertificate(hello)
}

// Close stops renewals and cancels any order in progress.
func (a *ACME) Close() {
	a.cancel()
	a.cache.Stop()
}
