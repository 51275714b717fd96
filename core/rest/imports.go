package rest

import (
	"context"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/core/slack"
	"github.com/dunlin-im/dunlin/protocol"
)

// ImportsServices is what these routes call. It is set before any request arrives.
type ImportsServices struct{ Imports *slack.Service }

func (c *call) importID() string { return c.request.PathValue("import_id") }
func (c *call) uploadID() string { return c.request.PathValue("upload_id") }

func importRoutes() []route {
	const one, upload = protocol.ImportsPath + "/{import_id}", protocol.ImportUploadsPath + "/{upload_id}"
	routes := []route{
		inHome(operation{id: "createImportUpload", method: http.MethodPost, path: protocol.ImportUploadsPath, summary: "Begin the upload of an archive"}, "", protocol.MaxBodyBytes,
			func(c *call) (*protocol.ImportUpload, error) { return c.Imports.CreateUpload(c.ctx, c.workspace) }),
		inHome(operation{id: "putImportPart", method: http.MethodPut, path: upload + "/parts/{part}", summary: "Send a part of an archive, numbered from 0, in any order"},
			"application/octet-stream", protocol.ImportPartBytes, putImportPart),
		inHome(operation{id: "putImportUserMap", method: http.MethodPut, path: upload + "/user-map", summary: "Send a CSV of Slack's users and their ids here"},
			"text/csv", protocol.MaxUserMapBytes, func(c *call) (*protocol.ImportUserMap, error) {
				return c.Imports.PutUserMap(c.ctx, c.workspace, c.uploadID(), c.body)
			}),
		bodiless(operation{id: "deleteImportUpload", method: http.MethodDelete, path: upload, summary: "Abandon an upload"},
			func(c *call) (*struct{}, error) {
				return new(struct{}), c.Imports.Abandon(c.ctx, c.workspace, c.uploadID())
			}),
		withBody(operation{id: "startImport", method: http.MethodPost, path: protocol.ImportsPath, summary: "Import a Slack export that has been uploaded"},
			func(c *call, request *protocol.ImportRequest) (*protocol.Import, error) {
				return c.Imports.Start(c.ctx, c.workspace, c.caller.User, request)
			}),
		bodiless(operation{id: "listImports", method: http.MethodGet, path: protocol.ImportsPath, parameters: paged(), summary: "List the imports, newest first"},
			func(c *call) (*protocol.ImportPage, error) {
				page, err := c.page()
				if err != nil {
					return nil, err
				}
				return c.Imports.List(c.ctx, c.workspace, page)
			}),
		bodiless(operation{id: "getImport", method: http.MethodGet, path: one, summary: "Read an import's progress and report"},
			func(c *call) (*protocol.Import, error) { return c.Imports.Get(c.ctx, c.workspace, c.importID()) }),
		bodiless(operation{id: "cancelImport", method: http.MethodDelete, path: one, summary: "Stop an import, and keep what it has imported"},
			func(c *call) (*protocol.Import, error) { return c.Imports.Cancel(c.ctx, c.workspace, c.importID()) }),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleAdmin)
	}
	return routes
}

// inHome returns a route that only a core with the home region's objects serves. No other
// reads any of its body, which is bytes of a media type.
func inHome[Out any](op operation, mediaType string, limit int64, handle func(*call) (*Out, error)) route {
	if mediaType != "" {
		op.amend = func(op *huma.Operation) {
			op.RequestBody = &huma.RequestBody{Required: true, Content: binaryContent(mediaType)}
		}
	}
	stream := func(c *call) error {
		home, err := c.regionFor("")
		if err == nil {
			err = c.Files.CheckUpload(c.caller, home)
		}
		if err == nil {
			c.body, err = readBody(c.writer, c.request, limit)
		}
		if err != nil {
			return err
		}
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, requestTimeout)
		defer cancel()
		response, err := handle(c)
		if err == nil {
			protocol.WriteJSON(c.writer, http.StatusOK, response)
		}
		return err
	}
	return route{operation: op, response: reflect.TypeFor[Out](), stream: func(c *call) error { return c.referring(stream) }}
}

func putImportPart(c *call) (*struct{}, error) {
	part, err := strconv.ParseInt(c.request.PathValue("part"), 10, 64)
	if err != nil || part < 0 || part >= protocol.MaxImportParts {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "a part's number is from 0 to %d", protocol.MaxImportParts-1)
	}
	return new(struct{}), c.Imports.PutPart(c.ctx, c.workspace, c.uploadID(), part, c.body)
}
