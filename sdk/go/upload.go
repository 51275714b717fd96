package dunlin

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// chunkBytes is what an upload holds in memory, so that it can send it again.
	chunkBytes = 8 << 20
	// abandonTimeout bounds the one try at deleting an upload that failed.
	abandonTimeout = 2 * time.Second
)

// UploadOptions describes a file that is to be uploaded.
type UploadOptions struct {
	Name string
	// ChannelID is the channel that the file is for. It is needed if that channel is
	// not in the workspace's home region.
	ChannelID string
	// Size, if it is not zero, is the exact size. A file that is too large is then refused at once.
	Size int64
	// Progress, if set, is told how many bytes the server has stored.
	Progress func(stored int64)
}

// Upload streams content to the server, and returns the file, whose id goes in a send's
// Files. After a broken link it goes on from where the server stands, until ctx ends or
// five minutes pass with no progress.
func (c *Client) Upload(ctx context.Context, content io.Reader, options UploadOptions) (protocol.File, error) {
	u := &upload{client: c, UploadOptions: options}
	if err := u.create(ctx); err != nil {
		return protocol.File{}, err
	}
	if err := u.sendAll(ctx, bufio.NewReader(content)); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_ = c.DeleteFile(ctx, u.id) // otherwise the server does, a day later
		return protocol.File{}, err
	}
	r, err := fileRequest(http.MethodGet, u.id, "/info")
	if err != nil {
		return protocol.File{}, err
	}
	r.resumes = true
	return call[protocol.File](ctx, c, r)
}

// upload is the client's side of the tus protocol.
type upload struct {
	UploadOptions
	client *Client
	id     string
	// offset and declared are what the server last said: the bytes that it has, and
	// whether it knows the size. While unsure, a request may have changed either.
	offset           int64
	declared, unsure bool
}

func (u *upload) exchange(ctx context.Context, base, token string, r request, header http.Header, body []byte) (http.Header, error) {
	header.Set("Tus-Resumable", "1.0.0")
	response, err := u.client.transfer(ctx, base, token, r, header, body)
	if err != nil {
		return nil, err
	}
	return response.Header, response.Body.Close()
}

func (u *upload) create(ctx context.Context) error {
	header := http.Header{"Upload-Metadata": {"filename " + base64.StdEncoding.EncodeToString([]byte(u.Name))}}
	if u.declared = u.Size != 0; u.declared {
		header.Set("Upload-Length", strconv.FormatInt(u.Size, 10))
	} else {
		header.Set("Upload-Defer-Length", "1")
	}
	r := request{method: http.MethodPost, path: protocol.UploadsPath, query: url.Values{"channel_id": {u.ChannelID}}}
	created, err := retry(ctx, u.client, r, func(base, token string) (http.Header, error) { return u.exchange(ctx, base, token, r, header, nil) })
	u.id = path.Base(created.Get("Location"))
	return err
}

func (u *upload) sendAll(ctx context.Context, content *bufio.Reader) error {
	for last := false; !last; {
		chunk, err := io.ReadAll(io.LimitReader(content, chunkBytes))
		if err == nil {
			_, err = content.Peek(1)
			last = errors.Is(err, io.EOF)
		}
		if err != nil && !last {
			return fmt.Errorf("read the file: %w", err)
		}
		start, end := u.offset, u.offset+int64(len(chunk))
		if u.Size != 0 && (end > u.Size || last != (end == u.Size)) {
			return fmt.Errorf("the file is not %d bytes long, as its Size says", u.Size)
		}
		for u.offset < end || (last && !u.declared) {
			if err := u.advance(ctx, chunk[u.offset-start:], last); err != nil {
				return err
			}
			if u.offset < start || u.offset > end {
				return fmt.Errorf("the server has %d bytes of the upload, not %d to %d", u.offset, start, end)
			}
			if u.Progress != nil {
				u.Progress(u.offset)
			}
		}
	}
	return nil
}

// advance returns once the server has more than it had. rest is the bytes from offset on.
func (u *upload) advance(ctx context.Context, rest []byte, last bool) error {
	r := request{method: http.MethodPatch, path: protocol.UploadsPath + "/" + u.id, resumes: true}
	_, err := retry(ctx, u.client, r, func(base, token string) (none struct{}, err error) {
		if u.unsure {
			if moved, err := u.ask(ctx, base, token); moved || err != nil {
				return none, err
			}
		}
		end := u.offset + int64(len(rest))
		header := http.Header{"Content-Type": {"application/offset+octet-stream"}, "Upload-Offset": {strconv.FormatInt(u.offset, 10)}}
		if last && !u.declared {
			header.Set("Upload-Length", strconv.FormatInt(end, 10))
		}
		if _, err = u.exchange(ctx, base, token, r, header, rest); err == nil {
			u.offset, u.declared = end, u.declared || last
			return none, nil
		}
		u.unsure = true
		// A request that had seemed lost may have been stored after all, so that this
		// one's offset or length was stale.
		if refusal, refused := errors.AsType[*protocol.Error](err); refused && !refusal.Retryable() {
			if moved, failure := u.ask(ctx, base, token); moved || failure != nil {
				return none, failure
			}
		}
		return none, err
	})
	return err
}

// ask learns where the upload stands. It stands in for HEAD, whose refusals have no body.
func (u *upload) ask(ctx context.Context, base, token string) (moved bool, _ error) {
	r := request{method: http.MethodPost, path: protocol.UploadsPath + "/" + u.id}
	header, err := u.exchange(ctx, base, token, r, http.Header{"X-Http-Method-Override": {http.MethodHead}}, nil)
	if err != nil {
		return false, err
	}
	offset, err := strconv.ParseInt(header.Get("Upload-Offset"), 10, 64)
	if err != nil {
		return false, fmt.Errorf("the upload's offset is not a Dunlin server's: %w", err)
	}
	declared := header.Get("Upload-Length") != ""
	moved = offset != u.offset || declared != u.declared
	u.offset, u.declared, u.unsure = offset, declared, false
	return moved, nil
}
