//go:build linux

package peer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// certificate is self-signed, for loopback.
type certificate struct {
	file, keyFile string
	roots         *x509.CertPool
}

func newCertificate(at *site) (*certificate, error) {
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
	c, public := &certificate{roots: x509.NewCertPool()}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	c.roots.AppendCertsFromPEM(public)
	if c.file, err = at.writeFile("cert.pem", public); err != nil {
		return nil, err
	}
	c.keyFile, err = at.writeFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return c, err
}

func (c *certificate) trust() *tls.Config {
	return &tls.Config{RootCAs: c.roots, ServerName: process.Loopback}
}

// flags returns the arguments that turn TLS on, which are none if c is nil.
func (c *certificate) flags() []string {
	if c == nil {
		return nil
	}
	return []string{"--tls-cert", c.file, "--tls-key", c.keyFile}
}
