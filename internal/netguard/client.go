package netguard

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"
)

const (
	// connectTimeout bounds a dial and a handshake, which can outlive their request.
	connectTimeout = 10 * time.Second
	// requestTimeout is for a caller whose context sets no sooner deadline.
	requestTimeout = 30 * time.Second
	idleTimeout    = time.Minute
	maxIdle        = 256
	maxIdlePerHost = 64
	maxHeaderBytes = 32 << 10
	// maxDiscardBytes is the most of an unwanted body that is read to keep its connection.
	maxDiscardBytes = 16 << 10
)

// ErrTooLarge means that a response's body is past the caller's limit.
var ErrTooLarge = errors.New("the response is too large")

// Client returns a client that dials only what the rule allows. It follows no
// redirect, and uses no proxy.
func (r Rule) Client() *http.Client {
	return &http.Client{
		Transport:     byScheme{plain: r.transport("http"), secure: r.transport("https")},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}
}

func (r Rule) transport(scheme string) *http.Transport {
	dialer := &net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return r.Check(scheme, resolved.Addr())
	}}
	return &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true, DisableCompression: true,
		TLSHandshakeTimeout: connectTimeout, MaxResponseHeaderBytes: maxHeaderBytes,
		IdleConnTimeout: idleTimeout, MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdlePerHost,
	}
}

// byScheme has a transport for each scheme, since a dialer is not told which it serves.
type byScheme struct{ plain, secure *http.Transport }

func (t byScheme) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" {
		return t.secure.RoundTrip(r)
	}
	return t.plain.RoundTrip(r)
}

func (t byScheme) CloseIdleConnections() {
	t.plain.CloseIdleConnections()
	t.secure.CloseIdleConnections()
}

// ReadBody returns a response's body, or [ErrTooLarge] if that is over limit bytes.
func ReadBody(response *http.Response, limit int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(body) > limit {
		return nil, ErrTooLarge
	}
	return body, err
}

// Discard reads a short body to its end, so that its connection can be used again.
func Discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, maxDiscardBytes) // at worst the connection is closed
}

// Explain says why a request failed. Unlike the error's own text it has no URL, which
// can hold a secret, and none of the operator's addresses.
func Explain(err error) string {
	for _, own := range []error{ErrNotPublic, ErrPlainHTTP, ErrTooLarge} {
		if errors.Is(err, own) {
			return own.Error()
		}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name did not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the host's TLS certificate is not trusted"
	}
	if failure, ok := errors.AsType[net.Error](err); (ok && failure.Timeout()) || errors.Is(err, context.DeadlineExceeded) {
		return "there was no answer in time"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "the connection was refused"
	}
	return "the connection failed"
}
