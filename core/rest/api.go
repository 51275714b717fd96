// Package rest serves the REST API, and describes it in OpenAPI. Both come from
// one list of typed routes, so the description cannot drift from the code.
package rest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// requestTimeout bounds a request's work, after its body is read.
const requestTimeout = 20 * time.Second

// Config is what the routes need.
type Config struct {
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Limiter    *ratelimit.Limiter
	Status     func(context.Context) *protocol.Status
	Logger     *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node
	// Audit and Region, like the services below, are set before any request arrives.
	Audit  *audit.Log
	Region *region.Region
	// Backups is nil in a cluster.
	Backups *backup.Source

	PeopleServices
	FilesServices
	PushServices
	WebhooksServices
	SearchServices
	ImportsServices
}

// API is the REST API.
type API struct {
	Config
	mux       *http.ServeMux
	openAPI   func() ([]byte, error)
	errors    telemetry.Counters[protocol.Code]
	durations telemetry.Histogram
}

// New returns the API.
func New(config Config) *API {
	api := &API{Config: config, mux: http.NewServeMux(), openAPI: sync.OnceValues(OpenAPI)}
	api.measure()
	byPath := make(map[string][]route)
	for _, r := range routes() {
		byPath[r.path] = append(byPath[r.path], r)
	}
	for path, routes := range byPath {
		api.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if err := api.dispatch(w, r, routes); err != nil {
				api.refuse(w, err)
			}
		})
	}
	api.mux.HandleFunc(protocol.OpenAPIPath, api.serveOpenAPI)
	api.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		api.refuse(w, protocol.Errorf(protocol.CodeNotFound, "there is no route %.100q; %s lists them", r.URL.Path, protocol.OpenAPIPath))
	})
	return api
}

// origin is who sent a request, and how.
type origin struct {
	protocol.Bearer
	// socket is nil over HTTP.
	socket *socket.Call
}

type originKey struct{}

// ServeREST implements relay.Link.
func (api *API) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	api.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), originKey{}, origin{Bearer: caller})))
}

func (api *API) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	document, err := api.openAPI()
	if err != nil {
		api.refuse(w, err)
		return
	}
	protocol.WriteJSON(w, http.StatusOK, protocol.RawJSON(document))
}

// dispatch serves a request with whichever of one path's routes has its method.
func (api *API) dispatch(w http.ResponseWriter, r *http.Request, routes []route) (err error) {
	who, _ := r.Context().Value(originKey{}).(origin)
	if who.User == "" && !routes[0].anonymous {
		return protocol.Errorf(protocol.CodeInvalidToken, "this route needs a token")
	}
	i := slices.IndexFunc(routes, func(candidate route) bool { return candidate.method == r.Method })
	if i < 0 {
		return wrongMethod(w, r, routes)
	}
	if who.socket != nil {
		if err := fitsSocket(routes[i], who.socket); err != nil {
			return err
		}
	}
	c := &call{
		API: api, ctx: r.Context(), request: r, writer: w, status: http.StatusOK,
		query: sync.OnceValues(func() (url.Values, error) { return url.ParseQuery(r.URL.RawQuery) }),
	}
	done := c.observe(&routes[i])
	defer func() { done(err) }()
	if !routes[i].anonymous || routes[i].roles != nil {
		if err := c.permit(who, &routes[i]); err != nil {
			return err
		}
	}
	if routes[i].stream != nil {
		c.noteActivity(who, routes[i])
		_, err := c.recorded(&routes[i], func(c *call) (any, error) { return nil, routes[i].stream(c) })
		return err
	}
	return c.exchangeJSON(who, routes[i])
}

// admit makes who the caller, unless they are to be refused whatever they ask.
func (c *call) admit(who origin) (err error) {
	if who.socket == nil {
		if err := c.Limiter.Allow(who.Identity, 0); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	if c.workspace, err = c.Workspaces.Get(ctx, who.Workspace); err != nil {
		return err
	}
	person, err := c.People.Admit(ctx, who.Bearer)
	if err != nil {
		return err
	}
	c.caller = person.Caller(who.Identity, c.workspace)
	if c.caller.Trace = c.trace; who.socket != nil {
		c.caller.Device, c.caller.RelayKey = who.socket.Device, who.socket.RelayKey
	}
	return nil
}

// noteActivity counts the request toward its caller's presence, if it is their own doing.
func (c *call) noteActivity(who origin, r route) {
	background := who.socket != nil && who.socket.Background
	if strings.Contains(c.request.URL.RawQuery, protocol.BackgroundParameter) {
		query, _ := c.query() // what can be read of it is enough
		background = background || query.Get(protocol.BackgroundParameter) == "true"
	}
	if !r.anonymous && !background && (r.request != reflect.TypeFor[protocol.ReceiptRequest]() || presence.IsActivity(c.body)) {
		c.Presence.Note(people.IDOf(who.Identity), c.Chat.Now())
	}
}

func (c *call) exchangeJSON(who origin, r route) (err error) {
	if c.body, err = readBody(c.writer, c.request, protocol.MaxBodyBytes); err != nil {
		return err
	}
	if who.socket == nil { // a frame was weighed whole
		c.Limiter.Weigh(c.caller.Workspace, len(c.body))
	}
	c.noteActivity(who, r)
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	response, err := c.serveInTurn(&r)
	if err == nil {
		protocol.WriteJSON(c.writer, c.status, response)
	}
	return err
}

// serveInTurn ends a read's turn before its answer is written, which a client can drag out.
func (c *call) serveInTurn(r *route) (response any, err error) {
	if r.safe() || r.request == reflect.TypeFor[protocol.SearchRequest]() {
		done, err := c.Limiter.StartRead(c.ctx, c.caller.Workspace)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	return c.recorded(r, r.serve)
}

func wrongMethod(w http.ResponseWriter, r *http.Request, routes []route) error {
	var methods []string
	for _, route := range routes {
		methods = append(methods, route.method)
	}
	allowed := strings.Join(methods, ", ")
	w.Header().Set("Allow", allowed)
	return protocol.Errorf(protocol.CodeWrongMethod, "this route takes %s, not %.20s", allowed, r.Method)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength <= limit {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		if err == nil {
			return body, nil
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			return nil, protocol.Errorf(protocol.CodeTimeout, "the body did not arrive whole")
		}
	}
	return nil, protocol.Errorf(protocol.CodeTooLarge, "the body is over %d bytes", limit)
}
