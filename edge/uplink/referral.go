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
	first, body := offer(r)
	response, err := t.send(first, "")
	if err != nil {
		return nil, err
	}
	region := response.Header.Get(relay.RegionHeader)
	response.Header.Del(relay.RegionHeader)
	if region == "" || !body.withdraw() {
		return response, nil
	}
	_ = response.Body.Close()
	callOf(r).unwatch()
	second, _ := offer(r)
	if response, err = t.send(second, region); err == nil {
		response.Header.Del(relay.RegionHeader)
	}
	return response, err
}

// offer returns a copy of a request whose body stays unread until the core asks for it.
func offer(r *http.Request) (*http.Request, *offeredBody) {
	body := &offeredBody{source: r.Body}
	if r.Body != nil {
		r = r.Clone(r.Context())
		r.Header.Set("Expect", "100-continue")
		r.Body = io.NopCloser(body)
	}
	return r, body
}

// offeredBody is either read or withdrawn, never both, so no two cores share a body.
type offeredBody struct {
	source io.Reader
	state  atomic.Int32
}

const (
	bodyOffered int32 = iota
	bodyTaken
	bodyWithdrawn
)

func (b *offeredBody) withdraw() bool { return b.state.CompareAndSwap(bodyOffered, bodyWithdrawn) }

func (b *offeredBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(bodyOffered, bodyTaken); b.state.Load() == bodyWithdrawn {
		return 0, errors.New("the body went to another core")
	}
	return b.source.Read(p)
}
