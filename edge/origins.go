package edge

import (
	"net/http"
	"strings"
	"time"

	"github.com/rs/cors"

	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// preflightLifetime is the longest that Chromium keeps a preflight's answer.
const preflightLifetime = 2 * time.Hour

// originPolicy decides which web pages may use the edge, over REST and both transports.
type originPolicy struct {
	publicURL string
	listed    *cors.Cors // nil for an empty list, which the library would read as "all"
}

func newOriginPolicy(cfg Config) originPolicy {
	policy := originPolicy{publicURL: cfg.PublicURL}
	if len(cfg.AllowedOrigins) > 0 {
		policy.listed = cors.New(cors.Options{
			AllowedOrigins: cfg.AllowedOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
			AllowedHeaders: []string{
				"Authorization", "Content-Type", protocol.IdempotencyKeyHeader, telemetry.TraceHeader, "Tracestate",
				"Content-Disposition", "Range", "If-Range", "If-None-Match",
				"Tus-Resumable", "Upload-Length", "Upload-Defer-Length", "Upload-Offset", "Upload-Metadata",
				"X-HTTP-Method-Override", "X-Request-ID", "X-Requested-With", // tus clients can send these
			},
			ExposedHeaders: []string{
				"Retry-After",
				"Content-Disposition", "Accept-Ranges", "Content-Range", "ETag",
				"Location", "Tus-Resumable", "Tus-Version", "Tus-Extension", "Tus-Max-Size",
				"Upload-Length", "Upload-Defer-Length", "Upload-Offset", "Upload-Metadata",
			},
			MaxAge: int(preflightLifetime.Seconds()),
		})
	}
	return policy
}

// withCORS answers preflights, and marks responses as readable, for listed origins.
func (p originPolicy) withCORS(next http.Handler) http.Handler {
	if p.listed == nil {
		return next
	}
	return p.listed.Handler(next)
}

// check refuses a connection from a page that is neither the edge's own nor listed.
// A request with no Origin is not from a page.
func (p originPolicy) check(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" || isOwnOrigin(origin, r.Host) || strings.EqualFold(origin, p.publicURL) ||
		p.listed != nil && p.listed.OriginAllowed(r) {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "pages from %.100q may not connect; the server does not list that origin", origin)
}

// isOwnOrigin ignores the scheme: WebTransport is https even for a page served by
// plain HTTP on the same port.
func isOwnOrigin(origin, host string) bool {
	page := parseOrigin(origin)
	if page == nil {
		return false
	}
	return strings.EqualFold(page.Host, host) || strings.EqualFold(hostAndPort(page), host)
}
