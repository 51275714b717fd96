package files

import (
	"maps"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// heldResponse stands between a library's handler and the client. A success starts
// with its first byte, and a refusal is kept back, to be given in the API's own form.
type heldResponse struct {
	to      http.ResponseWriter
	header  http.Header
	status  int
	reason  []byte // a refusal's body
	started bool
}

func hold(w http.ResponseWriter) *heldResponse {
	return &heldResponse{to: w, header: make(http.Header), status: http.StatusOK}
}

func (h *heldResponse) Header() http.Header    { return h.header }
func (h *heldResponse) WriteHeader(status int) { h.status = status }
func (h *heldResponse) refused() bool          { return h.status >= http.StatusBadRequest }

func (h *heldResponse) Write(p []byte) (int, error) {
	if h.refused() {
		h.reason = append(h.reason, p...)
		return len(p), nil
	}
	h.start()
	return h.to.Write(p)
}

func (h *heldResponse) start() {
	if !h.started {
		h.started = true
		maps.Copy(h.to.Header(), h.header)
		h.to.WriteHeader(h.status)
	}
}

// passOn lets one header of a refusal through.
func (h *heldResponse) passOn(name string) {
	if value := h.header.Get(name); value != "" {
		h.to.Header().Set(name, value)
	}
}

// SetReadDeadline lets a handler interrupt the body. Timeouts are the edge's to set.
func (h *heldResponse) SetReadDeadline(deadline time.Time) error {
	if time.Until(deadline) > 0 {
		return nil
	}
	return http.NewResponseController(h.to).SetReadDeadline(deadline)
}

// SetWriteDeadline does nothing, for the same reason.
func (*heldResponse) SetWriteDeadline(time.Time) error { return nil }

// refusal has a status that HTTP or tus prescribes, in place of its code's usual one.
func refusal(code protocol.Code, status int, detail string) error {
	err := protocol.Errorf(code, "%s", detail)
	err.Status = status
	return err
}
