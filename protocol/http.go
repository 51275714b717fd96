package protocol

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
)

// IdempotencyKeyHeader carries a send's idempotency key over REST.
const IdempotencyKeyHeader = "Idempotency-Key"

// FileLinksPath starts the paths of signed links to files, which need no token.
const FileLinksPath = "/files/"

// WriteJSON answers a REST call with a body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	write(w, "application/json", status, body)
}

// WriteError answers a REST call with a refusal.
func WriteError(w http.ResponseWriter, err error) {
	problem := AsError(err)
	if problem.Retryable() {
		w.Header().Set("Retry-After", strconv.FormatInt((problem.RetryAfterMS+999)/1000, 10))
	}
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	write(w, ProblemContentType, problem.Status, problem)
}

func write(w http.ResponseWriter, contentType string, status int, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // it fails only when the client has gone
}
