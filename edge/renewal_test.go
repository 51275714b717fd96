package edge

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"
)

// served makes a handshake over the fixture's transport, and returns the certificate that it got.
func (f *fixture) served() *x509.Certificate {
	if f.webTransport {
		conn := f.dialQUIC()
		defer func() { _ = conn.CloseWithError(0, "") }()
		return conn.ConnectionState().TLS.PeerCertificates[0]
	}
	conn := f.secured(f.dialTCP()).(*tls.Conn)
	defer conn.Close()
	check(f.t, conn.Handshake())
	return conn.ConnectionState().PeerCertificates[0]
}

func TestAReplacedCertificateIsPickedUp(t *testing.T) {
	over(t, []variant{secureWS, {name: "webtransport", tls: true, webTransport: true}}, func(t *testing.T, f *fixture) {
		log := make(logLines, 100)
		f.cfg.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		connected := f.start().signIn("alice")
		// The files are looked at once a second, so handshakes need come no faster than this.
		pace := time.Tick(100 * time.Millisecond)
		served := func() *x509.Certificate {
			<-pace
			connected.wantWorking()
			return f.served()
		}

		check(t, os.WriteFile(f.cfg.TLSKeyFile, []byte("half written"), 0o600))
		await(t, "a warning, with the old certificate still serving", func() bool {
			served()
			return len(log) > 0
		})
		renewed := f.writeCertificate()
		f.roots.AddCert(renewed)
		await(t, "the new certificate", func() bool { return served().Equal(renewed) })
		connected.wantWorking()
		f.signIn("bob").wantWorking()
	})
}

func TestWebTransportsOwnCertificateTurnsOverUnderASession(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT)
	var days atomic.Int64
	f.cfg.certificateClock = func() time.Time { return time.Now().AddDate(0, 0, int(days.Load())) }
	connected := f.start().signIn("alice")
	for range 2 {
		next := f.advertised().CertificateHashes[1].Value
		days.Add(8)
		if sum := sha256.Sum256(f.served().Raw); !bytes.Equal(sum[:], next) {
			t.Errorf("after %d days, the certificate is not the one that was announced", days.Load())
		}
		connected.wantWorking()
		f.signIn("bob").wantWorking()
	}
}
