package dunlin

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// resumePatience is how long a transfer is tried again while it makes no progress.
const resumePatience = 5 * time.Minute

// transfer makes one request whose body or answer is a file's bytes. It takes the link
// for dead once nothing has moved for a while. The caller closes the answer's body.
func (c *Client) transfer(ctx context.Context, base, token string, r request, header http.Header, body []byte) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(protocol.IdleTimeout, func() { cancel(errSilent) })
	answer := &watchedAnswer{stall: stall, cancel: cancel, source: http.NoBody}
	httpRequest, err := newRequest(ctx, base, r, token)
	if err != nil {
		_ = answer.Close()
		return nil, err
	}
	maps.Copy(httpRequest.Header, header)
	if len(body) > 0 {
		httpRequest.Body, httpRequest.GetBody = io.NopCloser(watchedBody{bytes.NewReader(body), stall}), nil
		httpRequest.ContentLength = int64(len(body))
	}
	response, err := c.http.Do(httpRequest)
	if err != nil {
		_ = answer.Close()
		return nil, noAnswerError{err}
	}
	stall.Stop()
	answer.source, response.Body = response.Body, answer
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer answer.Close()
	problem, err := io.ReadAll(io.LimitReader(answer, maxResponseBytes))
	if err != nil {
		return nil, noAnswerError{err}
	}
	return nil, failure(r, response.StatusCode, problem)
}

// stream returns the body of an answer that cannot be resumed. The caller closes it.
func (c *Client) stream(ctx context.Context, r request) (io.ReadCloser, error) {
	return retry(ctx, c, r, func(base, token string) (io.ReadCloser, error) {
		response, err := c.transfer(ctx, base, token, r, nil, nil)
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	})
}

// watchedBody counts each read by the transport as progress.
type watchedBody struct {
	source io.Reader
	stall  *time.Timer
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.stall.Reset(protocol.IdleTimeout)
	return b.source.Read(p)
}

// watchedAnswer times only the wait inside a read, since its reader may pause at will.
type watchedAnswer struct {
	source io.ReadCloser
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func (a *watchedAnswer) Read(p []byte) (int, error) {
	a.stall.Reset(protocol.IdleTimeout)
	defer a.stall.Stop()
	return a.source.Read(p)
}

func (a *watchedAnswer) Close() error {
	a.stall.Stop()
	defer a.cancel(nil)
	return a.source.Close()
}
