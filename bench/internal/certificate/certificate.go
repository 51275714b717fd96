// Package certificate gives a benchmark's server TLS.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Certificate is self-signed, for loopback.
type Certificate struct {
	File, KeyFile string
	roots         *x509.CertPool
}

// New writes a certificate and its key to a folder.
func New(dir string) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.ParseIP(process.Loopback)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	c := &Certificate{File: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), roots: x509.NewCertPool()}
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	c.roots.AppendCertsFromPEM(public)
	return c, errors.Join(os.WriteFile(c.File, public, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

// Trust returns what a client needs to accept it, at any address.
func (c *Certificate) Trust() *tls.Config {
	return &tls.Config{RootCAs: c.roots, ServerName: process.Loopback}
}

// Flags returns the arguments that turn TLS on, which are none if c is nil.
func (c *Certificate) Flags() []string {
	if c == nil {
		return nil
	}
	return []string{"--tls-cert", c.File, "--tls-key", c.KeyFile}
}
