// Package pki makes and loads what the nodes of a cluster know each other by: a
// certificate authority, a certificate for each node, and the gossip key.
//
// Invariant: a peer is trusted for the name and role in its certificate, never
// for its address, and a node without credentials stays on loopback.
package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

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

func nodeIn(dir string) (Node, error) {
	text, err := os.ReadFile(filepath.Join(dir, nodeCertFile))
	if err != nil {
		return Node{}, err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return Node{}, fmt.Errorf("%s holds no certificate", nodeCertFile)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return Node{}, err
	}
	return nodeOf(certificate)
}

// PeerOf returns the node at the other end of a connection made with [Credentials].
func PeerOf(state *tls.ConnectionState) (Node, error) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return Node{}, errors.New("the peer has no verified certificate")
	}
	return nodeOf(state.VerifiedChains[0][0])
}

// Credentials are one node's secrets, which change while [Credentials.Follow] runs. A nil
// *Credentials means plaintext.
type Credentials struct {
	Name string
	Role protocol.NodeRole

	dir     string
	current atomic.Pointer[material] // replaced only with mu held

	mu      sync.Mutex
	trusted map[string]trust // by each authority's DER
}

// Load reads a node's folder, as [Init] made it.
func Load(nodeDir string) (*Credentials, error) {
	m, err := loadMaterial(nodeDir)
	if err != nil {
		return nil, fmt.Errorf("load a node's credentials from %s: %w", nodeDir, err)
	}
	c := &Credentials{Name: m.node.Name, Role: m.node.Role, dir: nodeDir, trusted: make(map[string]trust)}
	c.use(m)
	return c, nil
}

// GossipKeys returns the key to encrypt with, and then any others that decrypt.
func (c *Credentials) GossipKeys() [][]byte { return c.current.Load().gossipKeys }

// ServerTLS accepts any node of the cluster. [PeerOf] says which it was.
func (c *Credentials) ServerTLS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load().serverTLS(), nil }}
}

func (m *material) serverTLS() *tls.Config {
	config := m.baseTLS()
	config.ClientCAs, config.ClientAuth = m.pool, tls.RequireAndVerifyClientCert
	return config
}

// ClientTLS accepts only the core of this name, wherever it is. It is for one connection.
func (c *Credentials) ClientTLS(core string) *tls.Config {
	m := c.current.Load()
	config := m.baseTLS()
	config.RootCAs, config.ServerName = m.pool, Node{Name: core, Role: protocol.NodeCore}.dnsName()
	return config
}

func (m *material) baseTLS() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{m.certificate},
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
