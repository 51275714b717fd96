package uplink

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const copyBufferBytes = 32 << 10

// restCall is what the proxy needs of a call beside its request.
type restCall struct {
	caller protocol.Bearer
	// ctx lacks the proxy's trace, which would pass a core's "100 Continue" on to the
	// client and clear the headers that the edge has set.
	ctx context.Context
	// unwatch stops the watch on the link of the core that answered.
	unwatch func() bool
}

type restCallKey struct{}

// ServeREST implements [relay.Link].
func (u edgeSide) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	call := &restCall{caller: caller, unwatch: func() bool { return false }}
	defer func() { call.unwatch() }()
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), restCallKey{}, call))
	defer cancel()
	call.ctx = ctx
	u.proxy.ServeHTTP(w, r.WithContext(ctx))
}

func callOf(r *http.Request) *restCall { return r.Context().Value(restCallKey{}).(*restCall) }

func (u *Uplink) newProxy() *httputil.ReverseProxy {
	refusals := u.cfg.Telemetry.Errors("edge")
	return &httputil.ReverseProxy{
		// Rewrite runs after the headers that the client's Connection names are removed,
		// so a client can neither forge the caller nor have it dropped.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "core", r.In.URL.RawQuery
			for _, name := range []string{"Authorization", "Connection", "Upgrade"} {
				r.Out.Header.Del(name)
			}
			wire.SetCaller(r.Out.Header, callOf(r.In).caller, r.In.RemoteAddr)
		},
		Transport:  coreTransport{u},
		BufferPool: &copyBuffers{},
		ErrorLog:   slog.NewLogLogger(u.cfg.Link.Logger.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if _, known := errors.AsType[*protocol.Error](err); !known {
				u.cfg.Link.Logger.Debug("a core did not answer a REST call", "error", err)
				err = protocol.Errorf(protocol.CodeUnavailable, "the core did not answer")
			}
			if r.Context().Err() == nil { // or else the client has gone
				refusals.Count(protocol.AsError(err).Code)
			}
			protocol.WriteError(w, err)
		},
	}
}

// coreTransport sends a call to the nearest core, and a read on to the next if that
// one fails before it answers.
type coreTransport struct{ uplink *Uplink }

// send keeps to one region, unless that is empty.
func (t coreTransport) send(r *http.Request, region string) (*http.Response, error) {
	call := callOf(r)
	repeatable := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Body == nil
	failure := errNoCore()
	if region != "" {
		failure = protocol.Errorf(protocol.CodeUnavailable, "no core of region %s is serving", region)
	}
	for core := range t.uplink.candidates(call.caller.Identity) {
		if region != "" && core.Region != region {
			continue
		}
		ctx, cancel := context.WithCancelCause(call.ctx)
		call.unwatch = context.AfterFunc(core.Context(), func() {
			// A core says goodbye after its last answer, which may still be being read.
			if cause := context.Cause(core.Context()); !errors.Is(cause, link.ErrGoodbye) {
				cancel(cause)
			}
		})
		response, err := core.REST.RoundTrip(r.WithContext(ctx)) //nolint:bodyclose // the proxy closes it
		if err == nil {
			return response, nil
		}
		failure = err
		call.unwatch()
		if !repeatable || r.Context().Err() != nil {
			break
		}
	}
	return nil, failure
}

// copyBuffers is an [httputil.BufferPool].
type copyBuffers struct{ pool sync.Pool }

func (b *copyBuffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[copyBufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferBytes)
}

func (b *copyBuffers) Put(buffer []byte) { b.pool.Put((*[copyBufferBytes]byte)(buffer)) }
