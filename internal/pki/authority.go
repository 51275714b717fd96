package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	authorityYears = 20
	nodeYears      = 10
	// clockSlack backdates certificates for machines whose clocks are behind.
	clockSlack = 24 * time.Hour
)

// authority is a certificate authority, and the gossip key that comes and goes with it.
type authority struct {
	files     files
	pair      tls.Certificate
	gossipKey []byte
}

func authorityFiles() []string { return []string{caCertFile, caKeyFile, gossipKeyFile} }

func loadAuthority(dir string) (*authority, error) {
	content, err := readFiles(dir, authorityFiles()...)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(content[caCertFile], content[caKeyFile])
	if err != nil {
		return nil, err
	}
	keys, err := parseGossipKeys(content[gossipKeyFile])
	if err != nil {
		return nil, err
	}
	return &authority{content, pair, keys[0]}, nil
}

func createAuthority() (files, error) {
	certificate, key, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Dunlin cluster authority"},
		NotAfter:              time.Now().AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}, nil)
	gossipKey := make([]byte, gossipKeyBytes)
	_, _ = rand.Read(gossipKey) // it never fails
	return files{caCertFile: certificate, caKeyFile: key, gossipKeyFile: gossipKeyText(gossipKey)}, err
}

// ring is the authorities that a cluster's nodes trust: one, or two in a rotation. The first is in use.
type ring []*authority

func openRing(dir string) (ring, error) {
	current, err := loadAuthority(dir)
	folder := filepath.Join(dir, nextFolder)
	if err != nil || !exists(folder) {
		return ring{current}, err
	}
	next, err := loadAuthority(folder)
	if exists(filepath.Join(folder, inUseFile)) {
		return ring{next, current}, err
	}
	return ring{current, next}, err
}

func (r ring) has(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(r, func(a *authority) bool { return a.pair.Leaf.Equal(certificate) })
}

// trustFiles returns the files that are the same for every node.
func (r ring) trustFiles() files {
	content := make(files)
	for _, a := range r {
		content[caCertFile] = append(content[caCertFile], certificatePEM(a.pair.Leaf.Raw)...)
		content[gossipKeyFile] = append(content[gossipKeyFile], gossipKeyText(a.gossipKey)...)
	}
	return content
}

// nodeFiles returns all of a node's folder, with a new certificate and key.
func (r ring) nodeFiles(node Node) (_ files, err error) {
	uses := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if node.Role == protocol.NodeCore {
		uses = append(uses, x509.ExtKeyUsageServerAuth)
	}
	content := r.trustFiles()
	content[nodeCertFile], content[nodeKeyFile], err = issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: node.Name},
		DNSNames:    []string{node.dnsName()},
		NotAfter:    time.Now().AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: uses,
	}, &r[0].pair)
	return content, err
}

// furnishAll brings nodes' folders up to date. A good certificate from the authority in use stays.
func (r ring) furnishAll(dir string, nodes []Node) error {
	for _, node := range nodes {
		folder, content := filepath.Join(dir, node.Name), r.trustFiles()
		present, err := loadMaterial(folder)
		if err != nil || !present.issuer.Equal(r[0].pair.Leaf) {
			content, err = r.nodeFiles(node)
		}
		if err == nil {
			err = content.write(folder)
		}
		if err != nil {
			return fmt.Errorf("renew the credentials of %s: %w", node.Name, err)
		}
	}
	return nil
}

// issue returns a new certificate and its key as PEM. With no issuer it signs itself.
func issue(template *x509.Certificate, issuer *tls.Certificate) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	template.NotBefore = time.Now().Add(-clockSlack)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, private.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	return certificatePEM(der), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// fingerprint is the start of a certificate's SHA-256, for people to compare.
func fingerprint(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return hex.EncodeToString(sum[:4])
}

func gossipKeyText(key []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(nil, key), '\n')
}
