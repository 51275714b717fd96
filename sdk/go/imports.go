package dunlin

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"

	"github.com/dunlin-im/dunlin/protocol"
)

// ImportOptions says how a Slack export is imported.
type ImportOptions struct {
	// UserMap, if set, is a CSV of Slack's users and their ids here.
	UserMap []byte
	// DownloadFiles has the server fetch the files that the export has only links to.
	DownloadFiles bool
	// Progress, if set, is told how many bytes the server has stored.
	Progress func(stored int64)
}

// ImportSlack uploads a Slack export's zip, and starts its import, which [Client.Import] then
// follows. It outlasts a broken link as [Client.Upload] does. It needs the admin role, as
// the methods below do.
func (c *Client) ImportSlack(ctx context.Context, archive io.Reader, options ImportOptions) (protocol.Import, error) {
	upload, err := call[protocol.ImportUpload](ctx, c, request{method: http.MethodPost, path: protocol.ImportUploadsPath})
	if err != nil {
		return protocol.Import{}, err
	}
	var started protocol.Import
	size, err := c.sendArchive(ctx, upload, archive, options)
	if err == nil {
		body := protocol.ImportRequest{UploadID: upload.ID, Size: size, DownloadFiles: options.DownloadFiles}
		started, err = call[protocol.Import](ctx, c, request{method: http.MethodPost, path: protocol.ImportsPath, body: body, resumes: true})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_, _ = call[struct{}](ctx, c, request{method: http.MethodDelete, path: protocol.ImportUploadsPath + segment(upload.ID)}) // otherwise the server does, a day later
	}
	return started, err
}

func (c *Client) sendArchive(ctx context.Context, upload protocol.ImportUpload, archive io.Reader, options ImportOptions) (size int64, _ error) {
	put := func(path, mediaType string, content []byte) error {
		r := request{method: http.MethodPut, path: protocol.ImportUploadsPath + segment(upload.ID) + path, resumes: true}
		_, err := retry(ctx, c, r, func(base, token string) (none struct{}, _ error) {
			response, err := c.transfer(ctx, base, token, r, http.Header{"Content-Type": {mediaType}}, content)
			if err != nil {
				return none, err
			}
			return none, response.Body.Close()
		})
		return err
	}
	if options.UserMap != nil {
		if err := put("/user-map", "text/csv", options.UserMap); err != nil {
			return 0, err
		}
	}
	for part := 0; ; part++ {
		content, err := io.ReadAll(io.LimitReader(archive, upload.PartBytes))
		if err != nil {
			return size, fmt.Errorf("read the archive: %w", err)
		}
		if len(content) == 0 {
			return size, nil
		}
		if err := put("/parts/"+strconv.Itoa(part), "application/octet-stream", content); err != nil {
			return size, err
		}
		if size += int64(len(content)); options.Progress != nil {
			options.Progress(size)
		}
	}
}

// Import returns an import's progress and report.
func (c *Client) Import(ctx context.Context, id string) (protocol.Import, error) {
	return c.callImport(ctx, http.MethodGet, id)
}

// CancelImport stops an import. What it has imported stays.
func (c *Client) CancelImport(ctx context.Context, id string) (protocol.Import, error) {
	return c.callImport(ctx, http.MethodDelete, id)
}

func (c *Client) callImport(ctx context.Context, method, id string) (protocol.Import, error) {
	if err := protocol.CheckID("the import's id", id); err != nil {
		return protocol.Import{}, err
	}
	return call[protocol.Import](ctx, c, request{method: method, path: protocol.ImportsPath + segment(id)})
}

// Imports yields the workspace's imports, newest first.
func (c *Client) Imports(ctx context.Context) iter.Seq2[protocol.Import, error] {
	return paged(Page{}, func(page Page) ([]protocol.Import, protocol.Paging, error) {
		found, err := call[protocol.ImportPage](ctx, c, request{method: http.MethodGet, path: protocol.ImportsPath, query: page.values()})
		return found.Imports, found.Paging, err
	})
}
