// Package certs supplies an edge's TLS certificates: from files, from an ACME
// authority, or self-signed for WebTransport alone.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Browsers accept a pinned certificate only if it is valid for under 14 days. Each
// serves for one term, and is valid a margin either side for clients' clocks.
const (
	term        = 7 * 24 * time.Hour
	clockMargin = 2 * 24 * time.Hour
)

// SelfSigned is a rotating certificate that clients trust by its hash. It rotates
// when it is used, so it needs no goroutine.
type SelfSigned struct {
	now func() time.Time

	mu            sync.Mutex
	termStart     time.Time // of current
	current, next *tls.Certificate
}

// NewSelfSigned returns certificates that follow the given clock.
func NewSelfSigned(now func() time.Time) *SelfSigned { return &SelfSigned{now: now} }

// GetCertificate suits [tls.Config].
func (s *SelfSigned) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	current, _, err := s.pair()
	return current, err
}

// Hashes pins the current certificate and the next, so it is good for a term at least.
func (s *SelfSigned) Hashes() ([]protocol.CertificateHash, error) {
	current, next, err := s.pair()
	if err != nil {
		return nil, err
	}
	return []protocol.CertificateHash{hashOf(current), hashOf(next)}, nil
}

func (s *SelfSigned) pair() (current, next *tls.Certificate, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now().Round(0) // validity is by the wall clock
	start := s.termStart
	switch age := now.Sub(start); {
	case s.current == nil || age < -clockMargin/2 || age >= 2*term:
		start = now
		if current, err = selfSign(start); err != nil {
			return nil, nil, err
		}
	case age >= term:
		start, current = start.Add(term), s.next
	default:
		return s.current, s.next, nil
	}
	if next, err = selfSign(start.Add(term)); err != nil {
		return nil, nil, err
	}
	s.termStart, s.current, s.next = start, current, next
	return current, next, nil
}

// selfSign sets every extension that Chromium insists on.
func selfSign(termStart time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Dunlin"},
		NotBefore:             termStart.Add(-clockMargin),
		NotAfter:              termStart.Add(term + clockMargin),
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

func hashOf(certificate *tls.Certificate) protocol.CertificateHash {
	sum := sha256.Sum256(certificate.Certificate[0])
	return protocol.CertificateHash{Algorithm: protocol.HashSHA256, Value: sum[:]}
}
