// Package pki makes and loads what the nodes of a cluster know each other by: a
// certificate authority, a certificate for each node, and the gossip key.
//
// Invariant: a peer is trusted for the name and role in its certificate, never
// for its address, and a node without credentials stays on loopback.
package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// The files of a cluster's folder and of a node's.
const (
	caCertFile    = "ca.crt"
	caKeyFile     = "ca.key"
	gossipKeyFile = "gossip.key"
	nodeCertFile  = "node.crt"
	nodeKeyFile   = "node.key"
)

const gossipKeyBytes = 32

// nameSuffix ends the one DNS name in a node's certificate. It is never looked up.
const nameSuffix = ".dunlin.internal"

// Node is who a certificate speaks for.
type Node struct {
	Name string
	Role protocol.NodeRole
}

func (n Node) dnsName() string { return n.Name + "." + string(n.Role) + nameSuffix }

func nodeOf(certificate *x509.Certificate) (Node, error) {
	if len(certificate.DNSNames) == 1 {
		if rest, ok := strings.CutSuffix(certificate.DNSNames[0], nameSuffix); ok {
			name, role, _ := strings.Cut(rest, ".")
			node := Node{Name: name, Role: protocol.NodeRole(role)}
			return node, node.validate()
		}
	}
	return Node{}, errors.New("the certificate is not that of a node")
}

// PeerOf returns the node at the other end of a connection made with [Credentials].
func PeerOf(state *tls.ConnectionState) (Node, error) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return Node{}, errors.New("the peer has no verified certificate")
	}
	return nodeOf(state.VerifiedChains[0][0])
}

// Credentials are one node's secrets. A nil *Credentials means plaintext.
type Credentials struct {
	Name      string
	Role      protocol.NodeRole
	GossipKey []byte

	certificate tls.Certificate
	authority   *x509.CertPool
}

// Load reads a node's folder, as [Init] made it.
func Load(nodeDir string) (*Credentials, error) {
	c, err := load(nodeDir)
	if err != nil {
		return nil, fmt.Errorf("load a node's credentials from %s: %w", nodeDir, err)
	}
	return c, nil
}

func load(dir string) (*Credentials, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, nodeCertFile), filepath.Join(dir, nodeKeyFile))
	if err != nil {
		return nil, err
	}
	node, err := nodeOf(certificate.Leaf)
	if err != nil {
		return nil, err
	}
	caPEM, err := os.ReadFile(filepath.Join(dir, caCertFile))
	if err != nil {
		return nil, err
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(caPEM) {
		return nil, fmt.Errorf("%s holds no certificate", caCertFile)
	}
	if _, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: authority, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
		return nil, err
	}
	key, err := readGossipKey(dir)
	if err != nil {
		return nil, err
	}
	return &Credentials{Name: node.Name, Role: node.Role, GossipKey: key, certificate: certificate, authority: authority}, nil
}

func readGossipKey(dir string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(dir, gossipKeyFile))
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != gossipKeyBytes {
		return nil, fmt.Errorf("%s is not %d bytes in base64", gossipKeyFile, gossipKeyBytes)
	}
	return key, nil
}

// ServerTLS accepts any node of the cluster. [PeerOf] says which it was.
func (c *Credentials) ServerTLS() *tls.Config {
	config := c.baseTLS()
	config.ClientCAs, config.ClientAuth = c.authority, tls.RequireAndVerifyClientCert
	return config
}

// ClientTLS accepts only the core of this name, wherever it is.
func (c *Credentials) ClientTLS(core string) *tls.Config {
	config := c.baseTLS()
	config.RootCAs, config.ServerName = c.authority, Node{Name: core, Role: protocol.NodeCore}.dnsName()
	return config
}

func (c *Credentials) baseTLS() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.certificate},
		// Each record is a system call, and a link's writes are already batches.
		DynamicRecordSizingDisabled: true,
	}
}

// CheckAddress decides whether a node may listen on, advertise or dial a
// host:port. Without credentials it may only on loopback. It looks nothing up.
func CheckAddress(credentials *Credentials, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%q is not host:port", address)
	}
	if ip, _ := netip.ParseAddr(host); credentials != nil || host == "localhost" || ip.IsLoopback() {
		return nil
	}
	return fmt.Errorf("%s is beyond loopback, where nodes talk only with credentials: "+
		"make them with `dunlin cluster init` and give this node its folder with --credentials", address)
}
