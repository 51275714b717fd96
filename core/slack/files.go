package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	downloadTimeout = 15 * time.Minute
	maxRedirects    = 5
	// A download that may work later is tried downloadAttempts times.
	downloadAttempts, firstDownloadPause, longestDownloadPause = 4, 250 * time.Millisecond, time.Minute
)

// fileFailure is why one file cannot be had. Its text holds no link.
type fileFailure struct {
	why string
	// passing is set if it is worth trying again, after pause if the host asked for one.
	passing bool
	pause   time.Duration
}

func (f *fileFailure) Error() string { return f.why }

func newDownloader(rule netguard.Rule) *http.Client {
	client := rule.Client()
	client.Timeout = downloadTimeout
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if next.Header.Del("Referer"); len(earlier) > maxRedirects { // it would hand on the token
			return http.ErrUseLastResponse
		}
		return nil
	}
	return client
}

// storeFiles returns those of a message's files that it has stored, if the message is fresh,
// and those that cannot be had.
func (w *writer) storeFiles(ctx context.Context, m *message, fresh bool) (stored []*store.File, absent []absentFile, _ error) {
	for _, f := range m.files() {
		name := printable(string(cmp.Or(f.Name, f.Title)), protocol.MaxFileNameChars)
		where := w.placeOf(m) + " " + string(f.ID)
		switch held := w.export.uploads[string(f.ID)] != nil; {
		case !held && (f.External.value || f.Link+f.DownloadLink == ""):
			w.notes.note(fileGone, where)
		case !held && !w.downloads:
			w.notes.note(fileLinked, where)
		case !fresh:
			continue
		default:
			uploaded, err := w.storeFile(ctx, m, &f, name)
			if err == nil {
				stored = append(stored, channel.StoredFile(*uploaded))
				continue
			}
			failure, own := errors.AsType[*fileFailure](err)
			if !own || ctx.Err() != nil {
				return nil, nil, cmp.Or(ctx.Err(), err)
			}
			w.notes.note(fileFailed, where+": "+failure.why)
		}
		absent = append(absent, absentFile{printable(string(f.ID), originChars), name, printable(string(f.Mimetype), originChars), f.Size.value})
	}
	return stored, absent, nil
}

func (w *writer) storeFile(ctx context.Context, m *message, f *file, name string) (*protocol.File, error) {
	uploader := channel.System(w.workspace)
	uploader.User = w.userID(m.author())
	upload := func(content io.Reader, failed func(error) error) (*protocol.File, error) {
		source := &watched{Reader: content}
		uploaded, err := w.Files.Import(ctx, uploader, w.view.ID, name, source)
		switch {
		case source.failure != nil:
			err = failed(source.failure)
		case protocol.HasCode(err, protocol.CodeTooLarge):
			err = &fileFailure{why: protocol.AsError(err).Detail}
		}
		return uploaded, err
	}
	if entry := w.export.uploads[string(f.ID)]; entry != nil {
		content, err := entry.Open()
		if err != nil {
			return nil, damaged(entry.Name, err)
		}
		defer content.Close()
		return upload(content, func(err error) error { return damaged(entry.Name, err) })
	}
	for attempt := 1; ; attempt++ {
		var uploaded *protocol.File
		content, err := w.download(ctx, f)
		if err == nil {
			uploaded, err = upload(content, unreachable)
			_ = content.Close()
		}
		failure, own := errors.AsType[*fileFailure](err)
		if !own || !failure.passing || attempt == downloadAttempts {
			return uploaded, err
		}
		retry.Sleep(ctx, max(failure.pause, retry.Backoff(firstDownloadPause, longestDownloadPause, attempt)), nil)
	}
}

// watched remembers why its reader failed.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is content that was cut
		w.failure = err
	}
	return n, err
}

func unreachable(err error) error {
	return &fileFailure{why: netguard.Explain(err), passing: !errors.Is(err, netguard.ErrNotPublic) && !errors.Is(err, netguard.ErrPlainHTTP)}
}

func (s *Service) download(ctx context.Context, f *file) (io.ReadCloser, error) {
	link := string(cmp.Or(f.DownloadLink, f.Link))
	if err := s.Rule.CheckURL(link); err != nil {
		return nil, &fileFailure{why: "its link was refused: " + err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, http.NoBody)
	if err != nil {
		return nil, &fileFailure{why: "its link is not valid"}
	}
	response, err := s.downloader.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	failure := &fileFailure{why: fmt.Sprintf("the host answered with status %d", response.StatusCode)}
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		failure.passing, failure.pause = true, min(time.Duration(seconds)*time.Second, longestDownloadPause)
	case status != http.StatusOK:
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && !strings.Contains(string(f.Mimetype), "html"):
		failure.why = "the host sent a page in its place, as Slack does once the export's token is revoked"
	default:
		return response.Body, nil
	}
	_ = response.Body.Close()
	return nil, failure
}
