package edge

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

func TestValidate(t *testing.T) {
	const flags = "--tls-cert and --tls-key, or --acme-domain, or --behind-tls-proxy"
	acme := ACMEConfig{Domains: []string{"chat.example.com"}, StorageDir: "acme"}
	for _, tt := range []struct {
		name string
		cfg  Config
		want string // part of the error, or empty for none
	}{
		{"plain on loopback", Config{Listen: "127.0.0.1:7420"}, ""},
		{"plain on IPv6 loopback", Config{Listen: "[::1]:7420"}, ""},
		{"plain on localhost", Config{Listen: "localhost:7420"}, ""},
		{"plain with no host", Config{Listen: ":7420"}, flags},
		{"plain on all addresses", Config{Listen: "0.0.0.0:7420"}, flags},
		{"plain on another address", Config{Listen: "192.0.2.1:7420"}, flags},
		{"plain on a name", Config{Listen: "localhost.example.com:7420"}, flags},
		{"behind a proxy", Config{Listen: ":7420", BehindProxy: true}, ""},
		{"with files", Config{Listen: ":443", TLSCertFile: "c", TLSKeyFile: "k"}, ""},
		{"with ACME", Config{Listen: ":443", ACME: acme}, ""},
		{"a key alone", Config{Listen: ":443", TLSKeyFile: "k"}, "together"},
		{"files and ACME", Config{Listen: ":443", TLSCertFile: "c", TLSKeyFile: "k", ACME: acme}, "not both"},
		{"ACME with no folder", Config{Listen: ":443", ACME: ACMEConfig{Domains: acme.Domains}}, "folder"},
		{"no port", Config{Listen: "localhost"}, "HOST:PORT"},
		{"a public URL", Config{Listen: "localhost:0", PublicURL: "https://chat.example.com/"}, ""},
		{"a public URL with a path", Config{Listen: "localhost:0", PublicURL: "https://example.com/chat"}, "public URL"},
		{"origins", Config{Listen: "localhost:0", AllowedOrigins: []string{"*", "https://*.example.com", "capacitor://localhost"}}, ""},
		{"an origin with no scheme", Config{Listen: "localhost:0", AllowedOrigins: []string{"example.com"}}, "allowed origin"},
		{"an origin with a path", Config{Listen: "localhost:0", AllowedOrigins: []string{"https://example.com/"}}, "allowed origin"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if err := tt.cfg.Validate(); (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("Validate = %v, want %q", err, tt.want)
			}
		})
	}
}

func TestAFailedListenLeavesTheCoreAlone(t *testing.T) {
	t.Parallel()
	taken := newFixture(t, plainWS).start().server.Addr().String()
	for name, spoil := range map[string]func(*Config){
		"an invalid config":     func(cfg *Config) { cfg.PublicURL = "nonsense" },
		"no verifier":           func(cfg *Config) { cfg.Verifier = nil },
		"a port in use":         func(cfg *Config) { cfg.Listen = taken },
		"a UDP port in use":     func(cfg *Config) { cfg.Listen = newUDPSocket(t).Conn.LocalAddr().String() },
		"a missing certificate": func(cfg *Config) { cfg.TLSCertFile += ".missing" },
	} {
		f := newFixture(t, secureWS)
		spoil(&f.cfg)
		if _, err := Listen(f.cfg, f.core); err == nil || f.core.edge != nil {
			t.Errorf("with %s, Listen = %v and connected = %v", name, err, f.core.edge != nil)
		}
	}
}

// logLines drops what it has no room for.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	select {
	case l <- string(p):
	default:
	}
	return len(p), nil
}

func TestTheLogIsStructuredAndHoldsNoSecrets(t *testing.T) {
	t.Parallel()
	f := newFixture(t, secureWS)
	log := make(logLines, 100)
	f.cfg.Logger = slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	signed := tokenFor(t, "alice")
	c := f.start().dial().hello(signed)
	c.send(`"private words"`, refresh(1, signed+"x"))
	c.want(`"private words"`)
	c.wantError(1, protocol.CodeInvalidToken)
	c.hangUp()
	notTLS := f.dialTCP()
	_, err := io.WriteString(notTLS, "not a TLS handshake")
	check(t, err)

	await(t, "the close and the failed handshake to be logged", func() bool { return len(log) >= 2 })
	for len(log) > 0 {
		line := <-log
		if decode[map[string]any](t, line)["level"] != "DEBUG" || strings.Contains(line, signed) || strings.Contains(line, "private") {
			t.Errorf("logged %s", line)
		}
	}
}

func (f *fixture) startShutdown() <-chan error {
	done, ctx := make(chan error, 1), f.context()
	go func() { done <- f.server.Shutdown(ctx) }()
	return done
}

func TestShutdownFlushesAndClosesEverySession(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		opening := make(chan struct{})
		f.core.onOpen = func(ctx context.Context, s relay.Session) error {
			if s.User == "bob" {
				close(opening)
				<-ctx.Done()
			}
			return ctx.Err()
		}
		live, signingIn := f.start().signIn("alice"), f.dial()
		signingIn.send(hello(tokenFor(t, "bob")))
		<-opening
		f.dialTCP() // sends no request
		f.http.CloseIdleConnections()
		last := frameOfSize(protocol.MaxFrameBytes - 1)
		f.core.deliver(last+"\n"+last, f.core.sessionOf("alice").ID)

		done := f.startShutdown()
		live.want(last, last)
		live.wantClose(protocol.CodeShuttingDown)
		signingIn.wantClose(protocol.CodeShuttingDown)
		check(t, <-done)
		check(t, f.server.Shutdown(t.Context()))
	})
}

func TestShutdownLetsARESTCallFinish(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS)
	entered, release := make(chan struct{}), make(chan struct{})
	f.core.onREST = func(http.ResponseWriter, *http.Request) {
		close(entered)
		<-release
		f.core.deliver(`"the call's event"`, f.core.sessionOf("alice").ID)
	}
	listener := f.start().signIn("alice")
	idle := f.dialTCP()
	answered := make(chan error, 1)
	go func() {
		_, err := f.tryCall(http.MethodGet, protocol.OpenAPIPath, "")
		answered <- err
	}()
	<-entered

	done := f.startShutdown()
	if _, err := idle.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("an idle connection stayed open")
	}
	close(release)
	check(t, <-answered)
	listener.want(`"the call's event"`)
	listener.wantClose(protocol.CodeShuttingDown)
	check(t, <-done)
}

func TestShutdownCutsOffWhatOutlastsItsContext(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		entered := make(chan struct{})
		f.core.onREST = func(_ http.ResponseWriter, r *http.Request) {
			close(entered)
			<-r.Context().Done()
		}
		f.start().signIn("alice") // never reads again
		called := make(chan struct{})
		go func() {
			defer close(called)
			_, _ = f.tryCall(http.MethodGet, protocol.OpenAPIPath, "")
		}()
		<-entered

		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := f.server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || f.core.openCount() != 0 {
			t.Errorf("Shutdown = %v, with %d sessions open", err, f.core.openCount())
		}
		<-called
	})
}

// This test is not parallel, so nothing else can take the port in between.
func TestShutdownFreesThePort(t *testing.T) {
	first := newFixture(t, pinnedWT).start()
	first.signIn("alice").hangUp()
	check(t, first.server.Shutdown(first.context()))

	second := newFixture(t, pinnedWT)
	second.cfg.Listen = first.server.Addr().String()
	second.start().signIn("alice").wantWorking()
}
