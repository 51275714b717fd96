package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

const gossipKeyBytes = 32

// files is the content of some of a folder's files, by name.
type files map[string][]byte

func readFiles(dir string, names ...string) (_ files, err error) {
	content := make(files)
	for _, name := range names {
		if content[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return content, nil
}

func readNodeFiles(dir string) (files, error) {
	return readFiles(dir, caCertFile, gossipKeyFile, nodeCertFile, nodeKeyFile)
}

func (f files) equal(other files) bool { return maps.EqualFunc(f, other, bytes.Equal) }

// material is a node's folder at one moment. It never changes.
type material struct {
	files       files
	node        Node
	certificate tls.Certificate
	// issuer is the one of the authorities that signed the certificate.
	issuer      *x509.Certificate
	authorities []*x509.Certificate
	pool        *x509.CertPool
	// The first of gossipKeys encrypts, and any decrypts.
	gossipKeys [][]byte
}

func loadMaterial(dir string) (*material, error) {
	content, err := readNodeFiles(dir)
	if err != nil {
		return nil, err
	}
	return content.parse()
}

func (f files) parse() (_ *material, err error) {
	m := &material{files: f, pool: x509.NewCertPool()}
	if m.certificate, err = tls.X509KeyPair(f[nodeCertFile], f[nodeKeyFile]); err != nil {
		return nil, err
	}
	if m.node, err = nodeOf(m.certificate.Leaf); err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(f[caCertFile]); block != nil; block, rest = pem.Decode(rest) {
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", caCertFile, err)
		}
		m.authorities = append(m.authorities, authority)
		m.pool.AddCert(authority)
	}
	if len(m.authorities) == 0 {
		return nil, fmt.Errorf("%s holds no certificate", caCertFile)
	}
	chains, err := m.certificate.Leaf.Verify(x509.VerifyOptions{Roots: m.pool, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return nil, err
	}
	m.issuer = rootOf(chains)
	m.gossipKeys, err = parseGossipKeys(f[gossipKeyFile])
	return m, err
}

func rootOf(chains [][]*x509.Certificate) *x509.Certificate { return chains[0][len(chains[0])-1] }

func parseGossipKeys(text []byte) (keys [][]byte, _ error) {
	for line := range strings.FieldsSeq(string(text)) {
		key, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(key) != gossipKeyBytes {
			return nil, fmt.Errorf("a line of %s is not %d bytes in base64", gossipKeyFile, gossipKeyBytes)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", gossipKeyFile)
	}
	return keys, nil
}
