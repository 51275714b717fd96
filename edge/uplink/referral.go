package uplink

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// RoundTrip follows a core's referral to another region, once. So a file's bytes go
// straight between the edge and the region that keeps them, never over a link.
func (t coreTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !protocol.IsTransferPath(r.URL.Path) {
		return t.send(r, "")
	}
	response, referredTo, err := t.offer(r, "")
	if referredTo != "" {
		_ = response.Body.Close()
		callOf(r).unwatch()
		response, _, err = t.offer(r, referredTo)
	}
	return response, err
}

// offer sends a request whose body stays unread until the core asks for it. referredTo
// is set only if the whole body is still there for another.
func (t coreTransport) offer(r *http.Request, region string) (response *http.Response, referredTo string, err error) {
	body := &offeredBody{source: r.Body}
	if r.Body != nil {
		r = r.Clone(r.Context())
		r.Header.Set("Expect", "100-continue")
		r.Body = io.NopCloser(body)
	}
	if response, err = t.send(r, region); err != nil {
		if body.state.Load() == bodyCut {
			err = protocol.Errorf(protocol.CodeUnavailable, "the request's body did not arrive whole")
		}
		return nil, "", err
	}
	if to := response.Header.Get(relay.RegionHeader); to != "" && body.state.CompareAndSwap(bodyOffered, bodyWithdrawn) {
		referredTo = to
	}
	response.Header.Del(relay.RegionHeader)
	return response, referredTo, nil
}

// offeredBody is either read or withdrawn, never both, so no two cores share a body.
type offeredBody struct {
	source io.Reader
	state  atomic.Int32
}

const (
	bodyOffered int32 = iota
	bodyTaken
	bodyCut
	bodyWithdrawn
)

func (b *offeredBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(bodyOffered, bodyTaken); b.state.Load() == bodyWithdrawn {
		return 0, errors.New("the body went to another core")
	}
	n, err := b.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.state.Store(bodyCut)
	}
	return n, err
}
