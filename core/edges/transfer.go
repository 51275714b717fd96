package edges

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/internal/hangup"
)

// transferGrace is how long a file may go on arriving at a core that is stopping. Its
// client then resumes on another.
const transferGrace = time.Second

// beginTransfer prepares a request that may carry a file. The caller serves the request
// that it returns, and then calls end.
func (e *Edges) beginTransfer(w http.ResponseWriter, r *http.Request) (_ *http.Request, end func()) {
	unwatch := context.AfterFunc(e.draining, func() {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(transferGrace))
		_ = control.SetWriteDeadline(time.Now().Add(2 * transferGrace))
	})
	body := &trackedBody{ReadCloser: r.Body}
	r = r.WithContext(r.Context()) // a copy, since net/http looks at its own body again
	r.Body = body
	return r, func() {
		if unwatch(); body.flowing {
			hangup.Gently(w, r)
		}
	}
}

// trackedBody knows whether the edge has been asked for a body and is still sending it.
type trackedBody struct {
	io.ReadCloser
	flowing bool
}

func (b *trackedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.flowing = err == nil
	return n, err
}
