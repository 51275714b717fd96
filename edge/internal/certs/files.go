package certs

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// recheckInterval is the least time between looks at the files.
const recheckInterval = time.Second

// Files is a certificate in PEM files, read again by a handshake when they change.
// While they are unreadable or do not match, as in the middle of a renewal, the
// last good pair serves.
type Files struct {
	certPath, keyPath string
	log               *slog.Logger

	mu              sync.Mutex
	checkedAt       time.Time
	certPEM, keyPEM []byte // as last read, good or not
	certificate     *tls.Certificate
}

// LoadFiles fails unless the files hold a certificate and its key now.
func LoadFiles(certPath, keyPath string, log *slog.Logger) (*Files, error) {
	f := &Files{certPath: certPath, keyPath: keyPath, log: log}
	if _, err := f.reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// GetCertificate suits [tls.Config].
func (f *Files) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.checkedAt) >= recheckInterval {
		f.checkedAt = time.Now()
		if changed, err := f.reload(); err != nil {
			f.log.Warn("keeping the previous TLS certificate", "error", err)
		} else if changed {
			f.log.Info("loaded a new TLS certificate", "file", f.certPath)
		}
	}
	return f.certificate, nil
}

// reload compares contents, since tools that swap files do not all change the time.
func (f *Files) reload() (changed bool, err error) {
	certPEM, err := os.ReadFile(f.certPath)
	if err != nil {
		return false, fmt.Errorf("read the TLS certificate: %w", err)
	}
	keyPEM, err := os.ReadFile(f.keyPath)
	if err != nil {
		return false, fmt.Errorf("read the TLS key: %w", err)
	}
	if f.certificate != nil && bytes.Equal(certPEM, f.certPEM) && bytes.Equal(keyPEM, f.keyPEM) {
		return false, nil
	}
	f.certPEM, f.keyPEM = certPEM, keyPEM
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return false, fmt.Errorf("load the TLS certificate %s with the key %s: %w", f.certPath, f.keyPath, err)
	}
	f.certificate = &certificate
	return true, nil
}
