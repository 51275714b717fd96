package edge

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
)

// visitors counts each of net/http's connections against its address, until a request on it
// has shown a valid token. A listed proxy's are not counted, since they are no one client's.
type visitors struct {
	gate    *admission.Gate
	proxies admission.Proxies

	mu     sync.Mutex // guards visits
	visits map[net.Conn]*admission.Visit
}

type visitKey struct{}

// visitOf returns that of a request's connection, or nil.
func visitOf(r *http.Request) *admission.Visit {
	visit, _ := r.Context().Value(visitKey{}).(*admission.Visit)
	return visit
}

// arrive is called for one connection at a time, before it is served.
func (v *visitors) arrive(ctx context.Context, conn net.Conn) context.Context {
	address := conn.RemoteAddr().String()
	if v.proxies.Has(address) {
		return ctx
	}
	// It is listed first, since it could be evicted before Enter returns.
	v.set(conn, nil)
	visit := v.gate.Enter(address, func() { v.evict(conn) })
	v.set(conn, visit)
	return context.WithValue(ctx, visitKey{}, visit)
}

func (v *visitors) set(conn net.Conn, visit *admission.Visit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.visits[conn] = visit
}

// depart is called when a connection closes, or becomes a WebSocket.
func (v *visitors) depart(conn net.Conn) {
	v.mu.Lock()
	visit := v.visits[conn]
	delete(v.visits, conn)
	v.mu.Unlock()
	visit.Leave()
}

func (v *visitors) evict(conn net.Conn) {
	// The lock keeps it from becoming a WebSocket, which only its reader may close.
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, present := v.visits[conn]; !present {
		return
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // TLS's own Close can wait for the client
	}
	_ = conn.Close()
}

// vouching signs a connection in once a core has accepted what its request carried in place
// of a user's token, so that a long download is not evicted.
type vouching struct {
	http.ResponseWriter
	visit    *admission.Visit
	answered bool
}

func (v *vouching) WriteHeader(status int) {
	v.answer(status)
	v.ResponseWriter.WriteHeader(status)
}

func (v *vouching) Write(p []byte) (int, error) {
	v.answer(http.StatusOK)
	return v.ResponseWriter.Write(p)
}

func (v *vouching) answer(status int) {
	if !v.answered && (status == http.StatusOK || status == http.StatusPartialContent) {
		v.visit.Leave()
	}
	v.answered = true
}

// Unwrap serves [http.ResponseController].
func (v *vouching) Unwrap() http.ResponseWriter { return v.ResponseWriter }
