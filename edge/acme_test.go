package edge

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/certs"
)

const acmeDomain = "chat.example.test"

// authority is a mock ACME server with one order. It checks no signatures, but
// issues nothing until the edge has answered a TLS-ALPN challenge on its own port.
type authority struct {
	t    *testing.T
	url  string
	root *x509.Certificate
	key  ed25519.PrivateKey
	edge chan string // the address to challenge

	mu     sync.Mutex
	status string // of the authorization
	chain  []byte
	orders int
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t, status: "pending", edge: make(chan string, 1)}
	var err error
	_, a.key, err = ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "mock root"}, NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	check(t, err)
	a.root, err = x509.ParseCertificate(der)
	check(t, err)
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Replay-Nonce", rand.Text())
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Location", a.url+r.URL.Path)
	identifier := fmt.Sprintf(`{"type":"dns","value":%q}`, acmeDomain)
	order := `{"status":%q,"identifiers":[` + identifier + `],"authorizations":["$/authz"],"finalize":"$/finalize","certificate":"$/certificate"}`
	var body string
	var err error
	switch r.URL.Path {
	case "/directory":
		body = `{"newNonce":"$/nonce","newAccount":"$/account","newOrder":"$/order"}`
	case "/account":
		body = `{"status":"valid"}`
	case "/order":
		a.orders++
		body = fmt.Sprintf(order, "pending")
	case "/authz":
		body = fmt.Sprintf(`{"status":%q,"identifier":%s,"challenges":[`+
			`{"type":"http-01","url":"$/unwanted","token":"t"},{"type":"tls-alpn-01","url":"$/challenge","token":"t"}]}`, a.status, identifier)
	case "/challenge":
		body, err = `{"type":"tls-alpn-01","status":"processing"}`, a.challenge()
	case "/finalize":
		body, err = fmt.Sprintf(order, "valid"), a.issue(r)
	case "/certificate":
		w.Header().Set("Content-Type", "application/pem-certificate-chain")
		body = string(a.chain)
	case "/unwanted":
		err = errors.New("the edge chose a challenge that needs another port")
	}
	if err != nil {
		a.t.Errorf("%s: %v", r.URL.Path, err)
		w.WriteHeader(http.StatusForbidden)
	}
	fmt.Fprint(w, strings.ReplaceAll(body, "$", a.url))
}

func (a *authority) challenge() error {
	conn, err := tls.Dial("tcp", <-a.edge, &tls.Config{ServerName: acmeDomain, NextProtos: []string{certs.ChallengeProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return err
	}
	defer conn.Close()
	state, acmeIdentifier := conn.ConnectionState(), asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 31}
	if state.NegotiatedProtocol != certs.ChallengeProtocol ||
		!slices.ContainsFunc(state.PeerCertificates[0].Extensions, func(e pkix.Extension) bool { return e.Id.Equal(acmeIdentifier) }) {
		return errors.New("the edge did not present a challenge certificate")
	}
	a.status = "valid"
	return nil
}

// base64URL is binary data in an ACME message.
type base64URL []byte

func (b *base64URL) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawURLEncoding.AppendDecode(nil, text)
	return err
}

func (a *authority) issue(r *http.Request) error {
	if a.status != "valid" {
		return errors.New("the domain is not proven")
	}
	var envelope struct{ Payload base64URL }
	var payload struct{ CSR base64URL }
	if err := json.NewDecoder(r.Body).Decode(&envelope); err != nil {
		return err
	}
	if err := json.Unmarshal(envelope.Payload, &payload); err != nil {
		return err
	}
	request, err := x509.ParseCertificateRequest(payload.CSR)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, request.PublicKey, a.key)
	a.chain = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return err
}

func TestACMEGetsACertificateThroughItsOwnPortAndKeepsIt(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	acme := ACMEConfig{Domains: []string{acmeDomain}, DirectoryURL: ca.url + "/directory", StorageDir: t.TempDir()}
	log := make(logLines, 100)
	for run := range 2 {
		f := newFixture(t, plainWS)
		f.cfg.ACME, f.cfg.Logger = acme, slog.New(slog.NewTextHandler(log, nil))
		f.roots.AddCert(ca.root)
		address := f.start().server.Addr().String()
		if run == 0 {
			ca.edge <- address
		}
		await(t, "a certificate from the authority", func() bool {
			conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: f.roots, ServerName: acmeDomain})
			return err == nil && conn.Close() == nil
		})
		check(t, f.server.Shutdown(f.context()))
	}
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if ca.orders != 1 {
		t.Errorf("%d orders, want the restart to use the stored certificate", ca.orders)
	}
	if len(log) == 0 || !strings.Contains(<-log, "component=acme") {
		t.Error("certmagic's log did not reach ours")
	}
}
