package rest

import (
	"context"
	"net/http"
	"net/url"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// operation is what OpenAPI says of a route, beyond its types.
type operation struct {
	id, method, path, summary string
	parameters                []parameter
	// creates is set if success can be 201 as well as 200.
	creates bool
	// anonymous is set, on all of a path's routes, if they take no token.
	anonymous bool
	// fromEdge is set if clients call it with no token, and the edge completes the call.
	fromEdge bool
	// audit says when the route is in the audit log, if its method does not.
	audit auditRule
	// amend, if set, completes the description of a route that is not JSON both ways.
	amend func(*huma.Operation)
}

// route is an operation with its handler.
type route struct {
	operation
	request, response reflect.Type // request is nil if there is no body
	// roles, if set, are the only ones that may call it.
	roles []protocol.Role
	// holder says whom an anonymous route with roles is called for.
	holder func(*call) (protocol.Bearer, error)
	serve  func(*call) (response any, err error)
	// stream, in place of serve, reads the request and writes a success by itself, with
	// no limit of size or time.
	stream func(*call) error
}

// call is one request being served.
type call struct {
	*API
	ctx       context.Context
	request   *http.Request
	writer    http.ResponseWriter
	query     func() (url.Values, error) // parsed once, by the routes that take one
	body      []byte
	caller    channel.Caller
	workspace *workspace.Workspace
	status    int // of a success
	record    record
	trace     string // empty unless the request is traced
}

func (c *call) channelID() string { return c.request.PathValue("id") }

// bodiless returns a route that takes no body.
func bodiless[Out any](op operation, handle func(*call) (*Out, error)) route {
	return route{operation: op, response: reflect.TypeFor[Out](), serve: func(c *call) (any, error) { return handle(c) }}
}

// withBody returns a route that takes an In as JSON.
func withBody[In, Out any](op operation, handle func(*call, *In) (*Out, error)) route {
	r := bodiless(op, func(c *call) (*Out, error) {
		if len(c.body) == 0 {
			return nil, protocol.Errorf(protocol.CodeMalformed, "the body is empty; expected a JSON object")
		}
		in := new(In)
		if err := protocol.UnmarshalRequest(c.body, in); err != nil {
			return nil, err
		}
		return handle(c, in)
	})
	r.request = reflect.TypeFor[In]()
	return r
}
