package rest

import (
	"context"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/protocol"
)

var exportPartParameter = parameter{"part", "query", "string", "Only the top manifest and its signature, for `manifest`; or one part, for a region, a slash and the SHA-256 of the part's manifest."}

func (c *call) exports() exports.Service { return exports.Service{Region: c.Region} }

func (c *call) exportID() string { return c.request.PathValue("export_id") }

func exportRoutes() []route {
	const all, one = protocol.ExportsPath, protocol.ExportsPath + "/{export_id}"
	routes := []route{
		withBody(
			operation{id: "createExport", method: http.MethodPost, path: all, summary: "Start an export", amend: func(op *huma.Operation) { succeedsWith(op, http.StatusCreated) }},
			func(c *call, request *protocol.ExportRequest) (*protocol.Export, error) {
				c.status = http.StatusCreated
				return c.exports().Create(c.ctx, c.workspace, c.caller.User, request)
			},
		),
		bodiless(
			operation{id: "listExports", method: http.MethodGet, path: all, parameters: paged(), summary: "List the exports, newest first"},
			func(c *call) (*protocol.ExportPage, error) {
				page, err := c.page()
				if err != nil {
					return nil, err
				}
				return c.exports().List(c.ctx, c.workspace, page)
			},
		),
		bodiless(
			operation{id: "deleteFinishedExports", method: http.MethodDelete, path: all, summary: "Delete the stored copies of all exports that have ended"},
			func(c *call) (*protocol.ExportsDeleted, error) { return c.exports().DeleteFinished(c.ctx, c.workspace) },
		),
		bodiless(
			operation{id: "getExportKey", method: http.MethodGet, path: all + "/key", summary: "Read the public key that signs the workspace's exports"},
			func(c *call) (*protocol.ExportKey, error) { return c.exports().Key(c.ctx, c.workspace) },
		),
		bodiless(
			operation{id: "getExport", method: http.MethodGet, path: one, summary: "Read an export, with its progress"},
			func(c *call) (*protocol.Export, error) { return c.exports().Get(c.ctx, c.workspace, c.exportID()) },
		),
		bodiless(
			operation{id: "deleteExport", method: http.MethodDelete, path: one, summary: "Stop an export, and delete its stored copy"},
			func(c *call) (*protocol.ExportsDeleted, error) {
				return c.exports().Delete(c.ctx, c.workspace, c.exportID())
			},
		),
		bodiless(
			operation{id: "cancelExport", method: http.MethodPost, path: one + "/cancel", summary: "Stop an export"},
			func(c *call) (*protocol.Export, error) { return c.exports().Cancel(c.ctx, c.workspace, c.exportID()) },
		),
		bodiless(
			operation{id: "createExportLink", method: http.MethodPost, path: one + "/links", summary: "Make a link, good for 15 minutes, by which a browser downloads an export"},
			createExportLink,
		),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleCompliance)
	}
	return append(routes,
		exportDownload(operation{
			id: "downloadExport", path: one + "/download", parameters: []parameter{exportPartParameter}, summary: "Download an export as a zip",
		}, nil),
		exportDownload(operation{
			id: "downloadExportByLink", path: protocol.ExportLinksPath + "{export_id}/download", anonymous: true,
			parameters: []parameter{signatureParameter}, summary: "Download an export as a zip by a signed link",
		}, (*call).exportLinkHolder),
	)
}

func exportLinkPath(id string) string { return protocol.ExportLinksPath + id + "/download" }

func createExportLink(c *call) (*protocol.FileLink, error) {
	signed, err := c.exports().Sign(c.ctx, c.workspace, c.exportID())
	if err == nil {
		err = signed.CheckWhole()
	}
	if err != nil {
		return nil, err
	}
	who, _ := c.ctx.Value(originKey{}).(origin)
	return c.Files.LinkTo(c.ctx, who.Bearer, c.Workspaces.Home, exportLinkPath(c.exportID()), protocol.DefaultLinkLifetime)
}

func (c *call) exportLinkHolder() (protocol.Bearer, error) {
	signature, err := c.text(signatureParameter)
	if err != nil {
		return protocol.Bearer{}, err
	}
	return c.Files.HolderOf(c.ctx, c.Workspaces.Home, exportLinkPath(c.exportID()), signature)
}

// exportDownload returns a route that sends a zip.
func exportDownload(op operation, holder func(*call) (protocol.Bearer, error)) route {
	op.method = http.MethodGet
	op.amend = func(op *huma.Operation) { op.Responses["200"].Content = binaryContent("application/zip") }
	r := restricted(route{operation: op, holder: holder, stream: downloadExport}, protocol.RoleCompliance)
	download := r.stream
	r.stream = func(c *call) error {
		response := &zipResponse{ResponseWriter: c.writer, name: "dunlin-export-" + c.exportID() + ".zip"}
		c.writer = response
		err := download(c)
		if err != nil && response.started {
			c.Logger.Warn("the download of an export broke off", "export", c.exportID(), "error", err)
			panic(http.ErrAbortHandler) // or what was sent would pass for the whole
		}
		return err
	}
	return r
}

func downloadExport(c *call) error {
	part, err := c.text(exportPartParameter)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	signed, err := c.exports().Sign(ctx, c.workspace, c.exportID())
	if err != nil {
		return err
	}
	return signed.WriteZip(c.ctx, c.writer, part)
}

// zipResponse becomes a success with its first byte.
type zipResponse struct {
	http.ResponseWriter
	name    string
	started bool
}

func (z *zipResponse) Write(p []byte) (int, error) {
	if header := z.Header(); !z.started {
		z.started = true
		header.Set("Content-Type", "application/zip")
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": z.name}))
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
	}
	return z.ResponseWriter.Write(p)
}
