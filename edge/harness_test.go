package edge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/certs"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// variant is one way to reach an edge.
type variant struct {
	name                             string
	tls, webTransport, withoutPoller bool
}

var (
	plainWS      = variant{name: "ws"}
	secureWS     = variant{name: "wss", tls: true}
	pinnedWT     = variant{name: "webtransport", webTransport: true}
	overTCP      = []variant{plainWS, secureWS, {name: "ws without poller", withoutPoller: true}, {name: "wss without poller", tls: true, withoutPoller: true}}
	everyVariant = append([]variant{pinnedWT}, overTCP...)
)

// over runs test once for each variant, with a fixture that it must start.
func over(t *testing.T, variants []variant, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, v))
		})
	}
}

// fixture is an edge on loopback, in front of a fake core.
type fixture struct {
	variant
	t      *testing.T
	cfg    Config
	core   *fakeCore
	server *Server
	roots  *x509.CertPool
	http   *http.Client
}

func newFixture(t *testing.T, v variant) *fixture {
	verifier, err := token.NewVerifier(t.Context(), token.Config{Secrets: token.FixedSecret(secret)})
	check(t, err)
	f := &fixture{
		variant: v,
		t:       t,
		// No test may pass because a deadline ended what the edge or the client should have.
		cfg:   Config{Listen: "127.0.0.1:0", Verifier: briefTokens{verifier}, FlushTimeout: 2 * patience, Linger: 2 * patience, withoutPoller: v.withoutPoller},
		core:  &fakeCore{t: t, seen: map[relay.SessionID]bool{}, open: map[relay.SessionID]relay.Session{}},
		roots: x509.NewCertPool(),
	}
	f.http = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: f.roots}, ForceAttemptHTTP2: true}}
	if v.tls {
		dir := t.TempDir()
		f.cfg.TLSCertFile, f.cfg.TLSKeyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
		f.roots.AddCert(f.writeCertificate())
	}
	return f
}

// writeCertificate puts a new certificate and key in the configured files.
func (f *fixture) writeCertificate() *x509.Certificate {
	pair, err := certs.NewSelfSigned(time.Now).GetCertificate(nil)
	check(f.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(f.t, err)
	check(f.t, os.WriteFile(f.cfg.TLSCertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	check(f.t, os.WriteFile(f.cfg.TLSKeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	check(f.t, err)
	return leaf
}

func (f *fixture) start() *fixture {
	server, err := Listen(f.cfg, f.core)
	check(f.t, err)
	f.server = server
	f.t.Cleanup(func() {
		f.http.CloseIdleConnections()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = server.Shutdown(now)
		if n := f.core.openCount(); n > 0 {
			f.t.Errorf("%d sessions are open at the core after Shutdown", n)
		}
	})
	return f
}

// response is a REST answer, read to its end.
type response struct {
	status int
	header http.Header
	body   []byte
}

// call makes a request with headers given as name, value, name, value.
func (f *fixture) call(method, path, body string, headers ...string) response {
	f.t.Helper()
	answer, err := f.tryCall(method, path, body, headers...)
	check(f.t, err)
	return answer
}

func (f *fixture) tryCall(method, path, body string, headers ...string) (response, error) {
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.server.URL()+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := f.http.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	return response{answer.StatusCode, answer.Header, data}, err
}

func (f *fixture) advertised() protocol.Edge {
	f.t.Helper()
	return decode[protocol.EdgeList](f.t, string(f.call(http.MethodGet, protocol.EdgesPath, "").body)).Edges[0]
}

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var v T
	if err := protocol.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("decode %.200q: %v", text, err)
	}
	return v
}
