package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/protocol"
)

// ServeCall implements [socket.Calls], with the handlers that serve HTTP.
func (api *API) ServeCall(ctx context.Context, call *socket.Call) (status int, body []byte, err error) {
	defer func() {
		// As under net/http, a handler's bug costs one request.
		if bug := recover(); bug != nil {
			err = fmt.Errorf("a call's handler panicked: %v\n%s", bug, debug.Stack())
		}
	}()
	ctx = context.WithValue(ctx, originKey{}, origin{call.Bearer, call})
	r, err := http.NewRequestWithContext(ctx, call.Method, call.Path, bytes.NewReader(call.Body))
	if err != nil || call.Method == "" || !strings.HasPrefix(call.Path, "/v1/") {
		return 0, nil, protocol.Errorf(protocol.CodeInvalidArgument, "a call needs a method, and a path that starts with /v1/ and is escaped as in a URL")
	}
	r.RemoteAddr = call.Address
	answer := &result{header: make(http.Header)}
	api.mux.ServeHTTP(answer, r)
	switch {
	case answer.overflowed:
		return 0, nil, protocol.Errorf(protocol.CodeTooLarge, "the call succeeded, but its answer is over %d bytes: ask for less, or use HTTP", protocol.MaxResultBytes)
	case answer.status < http.StatusMultipleChoices:
		return answer.status, answer.body, nil
	}
	refusal := new(protocol.Error)
	if protocol.Unmarshal(answer.body, refusal) != nil { // the router would tidy the path
		refusal = protocol.Errorf(protocol.CodeNotFound, "there is no route %.100q", call.Path)
	}
	return 0, nil, refusal
}

// fitsSocket refuses a route that is not JSON, and a call that could take effect twice.
// A send cannot, because of its relay key.
func fitsSocket(r route, call *socket.Call) error {
	switch {
	case r.stream != nil || r.anonymous || r.fromEdge:
		return protocol.Errorf(protocol.CodeInvalidArgument, "this route is served only over HTTP")
	case call.Again && r.method == http.MethodPost && r.request != reflect.TypeFor[protocol.SendRequest]():
		return protocol.Errorf(protocol.CodeUnavailable, "the core that took this call did not answer, and it may have taken effect")
	}
	return nil
}

// result is an [http.ResponseWriter] that keeps what fits in a frame.
type result struct {
	header     http.Header
	status     int
	body       []byte
	overflowed bool
}

func (r *result) Header() http.Header    { return r.header }
func (r *result) WriteHeader(status int) { r.status = status }

func (r *result) Write(p []byte) (int, error) {
	if r.overflowed = r.overflowed || len(r.body)+len(p) > protocol.MaxResultBytes; r.overflowed {
		return 0, errors.New("the answer does not fit in a frame")
	}
	r.body = append(r.body, p...)
	return len(p), nil
}
