package dunlin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// DownloadOptions says which bytes of a file are wanted. The zero value is all of them.
type DownloadOptions struct {
	// Offset is the first byte. Length, if it is not zero, is the most to return.
	Offset, Length int64
	// Thumbnail asks for an image's thumbnail in place of the image.
	Thumbnail bool
}

// Download returns a file's bytes as they arrive. After a broken link it asks for the
// rest, until ctx ends or five minutes pass with no progress. The caller closes it.
func (c *Client) Download(ctx context.Context, fileID string, options DownloadOptions) (io.ReadCloser, error) {
	if options.Offset < 0 || options.Length < 0 {
		return nil, errors.New("a download's Offset and Length may not be negative")
	}
	var path string
	if options.Thumbnail {
		path = "/thumbnail"
	}
	r, err := fileRequest(http.MethodGet, fileID, path)
	if err != nil {
		return nil, err
	}
	d := &download{ctx: ctx, client: c, request: r, next: options.Offset}
	if options.Length > 0 {
		d.end = options.Offset + options.Length
	}
	if _, err := retry(ctx, c, r, func(base, token string) (int, error) { return 0, d.open(base, token) }); err != nil {
		return nil, err
	}
	d.request.resumes = true
	return d, nil
}

// download can take its bytes from several requests, since a file never changes.
type download struct {
	ctx     context.Context
	client  *Client
	request request
	// next is the offset of the next byte, and end the one after the last, or zero if unknown.
	next, end int64
	body      io.ReadCloser // nil after a break
	closed    bool
}

func (d *download) open(base, token string) error {
	header := http.Header{"Accept-Encoding": {"identity"}}
	ranged := d.next > 0 || d.end > 0
	if ranged {
		var last string
		if d.end > 0 {
			last = strconv.FormatInt(d.end-1, 10)
		}
		header.Set("Range", fmt.Sprintf("bytes=%d-%s", d.next, last))
	}
	response, err := d.client.transfer(d.ctx, base, token, d.request, header, nil)
	if err != nil {
		return err
	}
	// An empty file has no ranges, and comes whole.
	if ranged && response.StatusCode != http.StatusPartialContent && response.ContentLength != 0 {
		return errors.Join(errors.New("something between here and the server ignored a download's range"), response.Body.Close())
	}
	if d.body = response.Body; response.ContentLength >= 0 {
		d.end = d.next + response.ContentLength
	}
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	if d.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	if d.body != nil {
		if n, err := d.read(p); n > 0 || d.body != nil {
			return n, err
		}
	}
	return retry(d.ctx, d.client, d.request, func(base, token string) (int, error) {
		if err := d.open(base, token); err != nil {
			return 0, err
		}
		if n, _ := d.read(p); n > 0 || d.body != nil {
			return n, nil
		}
		return 0, noAnswerError{io.ErrUnexpectedEOF}
	})
}

// read drops a body that has broken, and reports no error for that.
func (d *download) read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.next += int64(n)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF) || (d.end > 0 && d.next == d.end):
		return n, io.EOF
	}
	_ = d.body.Close()
	d.body = nil
	return n, nil
}

func (d *download) Close() error {
	if d.closed = true; d.body == nil {
		return nil
	}
	return d.body.Close()
}
