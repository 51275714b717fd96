package rest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const (
	filePath   = protocol.FilesPath + "/{id}"
	uploadPath = protocol.UploadsPath + "/{id}"
)

var (
	fileNameParameter    = parameter{"name", "query", "string", "The file's name, in place of any that Content-Disposition or the form gives."}
	fileChannelParameter = parameter{"channel_id", "query", "string", "The channel that the file is for, in whose region it is then kept."}
	linkTTLParameter     = parameter{"ttl", "query", "string", "How long the link lasts: 15m by default, and 4h at most."}
	signatureParameter   = parameter{files.SignatureParameter, "query", "string", "As the link has it."}
)

// FilesServices is what these routes call. It is set before any request arrives.
type FilesServices struct{ Files *files.Service }

func fileRoutes() []route {
	all := slices.Concat([]route{
		{
			operation: operation{
				id: "uploadFile", method: http.MethodPost, path: protocol.FilesPath, amend: describeUpload,
				parameters: []parameter{fileNameParameter, fileChannelParameter}, summary: "Upload a file in one request",
			},
			response: reflect.TypeFor[protocol.File](), stream: uploadFile,
		},
		bodiless(operation{
			id: "getFileInfo", method: http.MethodGet, path: filePath + "/info", summary: "Describe a file",
		}, func(c *call) (*protocol.File, error) { return c.Files.Details(c.ctx, c.caller, c.fileID()) }),
		bodiless(operation{
			id: "deleteFile", method: http.MethodDelete, path: filePath, summary: "Delete an upload that is in no message",
		}, func(c *call) (*struct{}, error) { return new(struct{}), c.Files.Discard(c.ctx, c.caller, c.fileID()) }),
		bodiless(operation{
			id: "createFileLink", audit: auditNoChange, method: http.MethodPost, path: filePath + "/links", parameters: []parameter{linkTTLParameter},
			summary: "Make short-lived links to a file, for a page",
		}, createFileLink),
	},
		downloadRoutes("File", "a file", files.Original), downloadRoutes("Thumbnail", "an image's thumbnail", files.Thumbnail), tusRoutes(),
	)
	for i, r := range all {
		if r.stream != nil {
			all[i].stream = func(c *call) error { return c.referring(r.stream) }
			continue
		}
		all[i].serve = func(c *call) (any, error) {
			if err := c.checkFileRegion(); err != nil {
				return nil, err
			}
			return r.serve(c)
		}
	}
	return all
}

func (c *call) fileID() string { return c.request.PathValue("id") }

// checkFileRegion keeps an id that names no region of the workspace's from passing for
// a file whose region is down.
func (c *call) checkFileRegion() error {
	id := c.fileID()
	if id == "" || c.workspace == nil {
		return nil
	}
	if record := c.workspace.Record(); !slices.Contains(record.Placement.Regions, record.RegionNamed(files.RegionOf(id))) {
		return files.NotFound(id)
	}
	return nil
}

// referring tells the edge where to ask, if stream needs another region's storage.
func (c *call) referring(stream func(*call) error) error {
	err := c.checkFileRegion()
	if err == nil {
		err = stream(c)
	}
	if elsewhere, referred := errors.AsType[*files.ElsewhereError](err); referred {
		c.writer.Header().Set(relay.RegionHeader, elsewhere.Region)
	}
	return err
}

// downloadRoutes returns GET and HEAD, with a token and by a link.
func downloadRoutes(name, what string, rendition files.Rendition) (all []route) {
	download := func(c *call) error { return c.Files.Download(c.writer, c.request, c.caller, c.fileID(), rendition) }
	for _, verb := range []struct{ method, id, summary string }{{http.MethodGet, "download", "Download "}, {http.MethodHead, "check", "Get the headers of "}} {
		direct := operation{id: verb.id + name, method: verb.method, path: filePath + string(rendition), summary: verb.summary + what, amend: describeDownload}
		linked := direct
		linked.id, linked.path, linked.summary = direct.id+"ByLink", protocol.FileLinksPath+"{id}"+string(rendition), direct.summary+" by a signed link"
		linked.anonymous, linked.parameters = true, []parameter{signatureParameter}
		all = append(all, route{operation: direct, stream: download}, route{operation: linked, stream: func(c *call) error {
			if err := c.admitLink(); err != nil {
				return err
			}
			return download(c)
		}})
	}
	return all
}

func (c *call) admitLink() error {
	signature, err := c.text(signatureParameter)
	if err != nil {
		return err
	}
	holder, err := c.Files.Holder(c.ctx, c.fileID(), signature)
	if err != nil {
		return err
	}
	return c.admit(origin{Bearer: holder})
}

func createFileLink(c *call) (*protocol.FileLink, error) {
	lifetime, err := orZero(optional(c, linkTTLParameter, func(text string) (time.Duration, string) {
		var d protocol.Duration
		if d.UnmarshalText([]byte(text)) != nil || time.Duration(d) < time.Second || time.Duration(d) > protocol.MaxLinkLifetime {
			return 0, "a length of time from 1s to 4h"
		}
		return time.Duration(d), ""
	}))
	if err != nil {
		return nil, err
	}
	who, _ := c.ctx.Value(originKey{}).(origin)
	return c.Files.Link(c.ctx, c.caller, who.IssuedAt, c.fileID(), cmp.Or(lifetime, protocol.DefaultLinkLifetime))
}

func (c *call) text(p parameter) (string, error) {
	return orZero(optional(c, p, func(text string) (string, string) { return text, "" }))
}

// checkUpload finds the region of a new file, and refuses it unless that is this one.
func (c *call) checkUpload(channelID string) error {
	inQuery, err := c.text(fileChannelParameter)
	if err != nil {
		return err
	}
	region, err := c.regionFor(cmp.Or(inQuery, channelID))
	if err != nil {
		return err
	}
	return c.Files.CheckUpload(c.caller, region)
}

// regionFor returns the region that keeps a channel's files, or those for no channel.
func (c *call) regionFor(channelID string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	if channelID == "" {
		return c.workspace.Use(ctx, "")
	}
	if _, err := c.Chat.View(ctx, c.caller, channelID); err != nil {
		return "", err
	}
	return c.Files.Peers.RegionOf(ctx, store.ChannelID{Workspace: c.caller.Workspace, ID: channelID})
}

func uploadFile(c *call) error {
	if err := c.checkUpload(""); err != nil {
		return err
	}
	name, _ := c.text(fileNameParameter) // checkUpload has parsed the query
	var (
		uploaded *protocol.File
		err      error
	)
	if mediaType, parameters, _ := mime.ParseMediaType(c.request.Header.Get("Content-Type")); mediaType == "multipart/form-data" {
		uploaded, err = c.uploadForm(name, parameters["boundary"])
	} else if err = c.Files.CheckSize(c.request.ContentLength); err == nil {
		uploaded, err = c.upload(name, c.request.Header.Get("Content-Disposition"), c.request.Body)
	}
	if err == nil {
		protocol.WriteJSON(c.writer, http.StatusCreated, uploaded)
	}
	return err
}

// upload stores content under name, or else under the filename in disposition.
func (c *call) upload(name, disposition string, content io.Reader) (*protocol.File, error) {
	if name == "" && disposition != "" {
		_, parameters, err := mime.ParseMediaType(disposition)
		if err != nil {
			return nil, protocol.Errorf(protocol.CodeInvalidArgument, `Content-Disposition must be like: attachment; filename="a.txt"`)
		}
		name = parameters["filename"]
	}
	return c.Files.Upload(c.ctx, c.caller, name, c.request.ContentLength, content)
}

func tusRoutes() []route {
	all := func(c *call) error {
		if err := c.checkUpload(files.ChannelOfUpload(c.request)); err != nil {
			return err
		}
		return c.Files.ServeUploads(c.writer, c.request, c.caller)
	}
	one := func(c *call) error { return c.Files.ServeUpload(c.writer, c.request, c.caller, c.fileID()) }
	tus := func(id, method, path, summary string, success int, serve func(*call) error, parameters ...parameter) route {
		return route{operation: operation{id: id, method: method, path: path, summary: summary, parameters: parameters, amend: describeTus(success)}, stream: serve}
	}
	return []route{
		tus("describeUploads", http.MethodOptions, protocol.UploadsPath, "Get the tus version, extensions and largest size", http.StatusOK, all),
		tus("createUpload", http.MethodPost, protocol.UploadsPath, "Start a resumable upload", http.StatusCreated, all, fileChannelParameter,
			parameter{"Upload-Length", "header", "integer", "The file's size."},
			parameter{"Upload-Defer-Length", "header", "integer", "1, if a later request gives the size."},
			parameter{"Upload-Metadata", "header", "string", "filename and channel_id, each followed by a space and its value in base64."}),
		tus("checkUpload", http.MethodHead, uploadPath, "Get an upload's offset", http.StatusOK, one),
		tus("continueUpload", http.MethodPatch, uploadPath, "Add bytes to an upload", http.StatusNoContent, one,
			parameter{"Upload-Offset", "header", "integer", "Where the upload stands."},
			parameter{"Upload-Length", "header", "integer", "The file's size, once, if it was deferred."}),
		tus("deleteUpload", http.MethodDelete, uploadPath, "Abandon an upload", http.StatusNoContent, one),
		tus("overrideUploadMethod", http.MethodPost, uploadPath, "Stand for another method, where a client cannot send it", http.StatusNoContent, one,
			parameter{"X-HTTP-Method-Override", "header", "string", "PATCH or DELETE."}),
	}
}
