package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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

// A name is one DNS label, so it is safe in a certificate and as a folder.
var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func (n Node) validate() error {
	if !namePattern.MatchString(n.Name) {
		return fmt.Errorf("node name %q must be 1 to 63 lower-case letters, digits and inner hyphens", n.Name)
	}
	if n.Role != protocol.NodeEdge && n.Role != protocol.NodeCore && n.Role != protocol.NodeTiering {
		return fmt.Errorf("node %s must be an edge, a core or a tiering node, not %q", n.Name, n.Role)
	}
	return nil
}

// Init makes a cluster's authority and gossip key in dir, unless they are there,
// and a folder dir/<name> for each node that has none. It overwrites nothing. A
// node's folder holds all that the node needs, and no other secret.
func Init(dir string, nodes []Node) error {
	for _, node := range nodes {
		if err := node.validate(); err != nil {
			return err
		}
	}
	ca, err := openAuthority(dir)
	if err != nil {
		return fmt.Errorf("prepare the cluster's authority in %s: %w", dir, err)
	}
	for _, node := range nodes {
		if err := ca.ensureNode(filepath.Join(dir, node.Name), node); err != nil {
			return fmt.Errorf("make credentials for %s: %w", node.Name, err)
		}
	}
	return nil
}

type authority struct {
	pair      tls.Certificate
	gossipKey []byte
}

// openAuthority makes one only if none of its files exists: a second authority
// beside the remains of the first would split the cluster.
func openAuthority(dir string) (*authority, error) {
	if !slices.ContainsFunc([]string{caCertFile, caKeyFile, gossipKeyFile}, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
		if err := createAuthority(dir); err != nil {
			return nil, err
		}
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, caCertFile), filepath.Join(dir, caKeyFile))
	if err != nil {
		return nil, err
	}
	key, err := readGossipKey(dir)
	return &authority{pair: pair, gossipKey: key}, err
}

func createAuthority(dir string) error {
	certificate, key, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Dunlin cluster authority"},
		NotAfter:              time.Now().AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}, nil)
	if err != nil {
		return err
	}
	gossipKey := make([]byte, gossipKeyBytes)
	_, _ = rand.Read(gossipKey) // it never fails
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeNew(dir, map[string][]byte{caCertFile: certificate, caKeyFile: key, gossipKeyFile: gossipKeyText(gossipKey)})
}

func (a *authority) ensureNode(dir string, node Node) error {
	if exists(dir) {
		present, err := Load(dir)
		if err != nil {
			return err
		}
		if present.Name != node.Name || present.Role != node.Role {
			return fmt.Errorf("%s already holds those of the %s %s", dir, present.Role, present.Name)
		}
		if present.certificate.Leaf.CheckSignatureFrom(a.pair.Leaf) != nil {
			return fmt.Errorf("%s belongs to another cluster", dir)
		}
		return nil
	}
	uses := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if node.Role == protocol.NodeCore {
		uses = append(uses, x509.ExtKeyUsageServerAuth)
	}
	certificate, key, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: node.Name},
		DNSNames:    []string{node.dnsName()},
		NotAfter:    time.Now().AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: uses,
	}, &a.pair)
	if err != nil {
		return err
	}
	// The folder appears whole or not at all.
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := writeNew(staging, map[string][]byte{
		caCertFile:    certificatePEM(a.pair.Leaf.Raw),
		nodeCertFile:  certificate,
		nodeKeyFile:   key,
		gossipKeyFile: gossipKeyText(a.gossipKey),
	}); err != nil {
		return err
	}
	return os.Rename(staging, dir)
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

func gossipKeyText(key []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(nil, key), '\n')
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func writeNew(dir string, files map[string][]byte) error {
	for name, content := range files {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
