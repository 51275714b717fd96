// Package hangup lets a refusal reach a client that is still sending.
package hangup

import (
	"io"
	"net/http"
	"strings"
)

// Gently is for a handler that leaves some of r's body unread. Closing the connection
// at once would reset it, and could destroy the answer on its way. net/http pauses
// first, except after "Expect: 100-continue", where only a body past its limit makes it.
func Gently(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Expect") != "" {
		_, _ = io.ReadAll(http.MaxBytesReader(w, io.NopCloser(strings.NewReader("x")), 0))
	}
}
