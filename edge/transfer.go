package edge

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/hangup"
	"github.com/dunlin-im/dunlin/protocol"
)

// extensionsPerTimeout bounds how often a transfer's deadlines move, since under
// HTTP/2 each move is a message to the connection's goroutine.
const extensionsPerTimeout = 16

// withTransfers lets requests that carry files take any time while they keep moving.
// Once stopping ends they get cfg.Linger more, and their clients resume elsewhere.
func withTransfers(stopping context.Context, cfg Config, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !protocol.IsTransferPath(r.URL.Path) {
			next.ServeHTTP(w, r)
			return
		}
		t := &transfer{ResponseWriter: w, control: http.NewResponseController(w), timeout: cfg.IdleTimeout, extended: time.Now()}
		defer t.end(r, cfg.Linger)
		defer context.AfterFunc(stopping, func() { t.limit(cfg.Linger) })()
		if r.ContentLength != 0 {
			t.reading = true
			r = r.WithContext(r.Context()) // a copy, since net/http looks at its own body again
			r.Body = transferBody{r.Body, t}
		}
		next.ServeHTTP(t, r)
	})
}

// transfer counts a request's deadlines from its last progress, not from its start.
type transfer struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration

	mu       sync.Mutex // guards the fields below
	extended time.Time
	// reading is unset once the body has ended. From then on a read deadline would
	// make net/http take the client for gone.
	reading bool
	// limited is set once progress no longer earns time.
	limited bool
	// ended is set once control may not be used. A proxy can still read the body then.
	ended bool
}

func (t *transfer) Write(p []byte) (int, error) {
	t.moved()
	return t.ResponseWriter.Write(p)
}

// Unwrap serves [http.ResponseController].
func (t *transfer) Unwrap() http.ResponseWriter { return t.ResponseWriter }

// SetReadDeadline lets a handler interrupt a body, which no progress then undoes.
func (t *transfer) SetReadDeadline(deadline time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.limited = true
	if t.ended || !t.reading {
		return nil
	}
	return t.control.SetReadDeadline(deadline)
}

func (t *transfer) moved() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.limited && time.Since(t.extended) >= t.timeout/extensionsPerTimeout {
		t.allow(t.timeout)
	}
}

func (t *transfer) limit(left time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.limited = true
	t.allow(left)
}

// allow gives writing twice as long, as the server does, so that a refusal can follow
// a read that timed out.
func (t *transfer) allow(period time.Duration) {
	if t.ended {
		return
	}
	t.extended = time.Now()
	// These fail only if the connection has gone, which the next read or write reports.
	_ = t.control.SetWriteDeadline(t.extended.Add(2 * period))
	if t.reading {
		_ = t.control.SetReadDeadline(t.extended.Add(period))
	}
}

// end keeps net/http from waiting long for the rest of a body that nobody wants.
func (t *transfer) end(r *http.Request, linger time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reading {
		_ = t.control.SetReadDeadline(time.Now().Add(linger))
		hangup.Gently(t.ResponseWriter, r)
	}
	t.ended = true
}

type transferBody struct {
	io.ReadCloser
	transfer *transfer
}

func (b transferBody) Read(p []byte) (int, error) {
	b.transfer.moved()
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.transfer.mu.Lock()
		defer b.transfer.mu.Unlock()
		b.transfer.reading = false
	}
	return n, err
}
