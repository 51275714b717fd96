package rest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/protocol"
)

const bearerScheme = "token"

// edgeRoutes describes what an edge answers by itself.
func edgeRoutes() []route {
	get := func(id, path, summary string, response reflect.Type) route {
		return route{operation: operation{id: id, method: http.MethodGet, path: path, summary: summary}, response: response}
	}
	return []route{
		get("checkHealth", protocol.HealthPath, "Succeeds while the process is alive", reflect.TypeFor[protocol.Health]()),
		get("checkReady", protocol.ReadyPath, "Succeeds while the server is serving", reflect.TypeFor[protocol.Health]()),
		get("listEdges", protocol.EdgesPath, "List the edges to connect to", reflect.TypeFor[protocol.EdgeList]()),
	}
}

// OpenAPI returns the API's description, as indented JSON.
func OpenAPI() ([]byte, error) {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[protocol.RawJSON](), reflect.TypeFor[map[string]any]())
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "Dunlin",
			Version:     "1",
			Description: "The REST API of a Dunlin chat server. Live events come over the socket at " + protocol.ConnectPath + ".",
			License:     &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"},
		},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{bearerScheme: {Type: "http", Scheme: "bearer", BearerFormat: "JWT"}},
			Parameters: map[string]*huma.Param{protocol.BackgroundParameter: {
				Name: protocol.BackgroundParameter, In: "query", Schema: &huma.Schema{Type: huma.TypeBoolean},
				Description: "If true, the call is the app's doing and not the user's, and does not count toward presence or last seen.",
			}},
		},
	}
	requests := make(map[reflect.Type]bool)
	for _, r := range edgeRoutes() {
		document.AddOperation(describe(r, schemas))
	}
	for _, r := range routes() {
		op := describe(r, schemas)
		if !r.anonymous && !r.fromEdge {
			op.Security = []map[string][]string{{bearerScheme: {}}}
			op.Parameters = append(op.Parameters, &huma.Param{Ref: "#/components/parameters/" + protocol.BackgroundParameter})
		}
		document.AddOperation(op)
		requests[r.request] = true
	}
	for name, schema := range schemas.Map() {
		// A request's unknown fields are refused, but a response may gain some.
		if !requests[schemas.TypeFromRef("#/components/schemas/"+name)] {
			schema.AdditionalProperties = nil
		}
		for _, property := range schema.Properties {
			property.Nullable = false // an empty list is written as []
		}
	}
	schemas.Map()["SendRequest"].Properties["files"].Items = fileIDSchema()
	code := schemas.Map()["Error"].Properties["code"]
	for _, info := range protocol.Codes() {
		code.Enum = append(code.Enum, info.Code)
	}
	return json.MarshalIndent(document, "", "  ")
}

func describe(r route, schemas huma.Registry) *huma.Operation {
	content := func(mediaType string, body reflect.Type) map[string]*huma.MediaType {
		if body == nil {
			return nil
		}
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(body, true, "")}}
	}
	op := &huma.Operation{
		OperationID: r.id, Method: r.method, Path: r.path, Summary: r.summary,
		Responses: map[string]*huma.Response{
			"200":     {Description: "Success", Content: content("application/json", r.response)},
			"default": {Description: "A refusal", Content: content(protocol.ProblemContentType, reflect.TypeFor[protocol.Error]())},
		},
	}
	if r.creates {
		op.Responses["201"] = &huma.Response{Description: "Created", Content: content("application/json", r.response)}
	}
	if r.roles != nil {
		op.Description = "Needs the " + roleList(r.roles) + " role."
	}
	if r.request != nil {
		op.RequestBody = &huma.RequestBody{Required: true, Content: content("application/json", r.request)}
	}
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(r.path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	for _, p := range r.parameters {
		op.Parameters = append(op.Parameters, &huma.Param{Name: p.name, In: p.in, Description: p.doc, Schema: &huma.Schema{Type: p.jsonType}})
	}
	if r.amend != nil {
		r.amend(op)
	}
	return op
}
