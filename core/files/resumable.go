package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	tus "github.com/tus/tusd/v2/pkg/handler"
	"github.com/tus/tusd/v2/pkg/memorylocker"
	expslog "golang.org/x/exp/slog"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

const tusVersion = "1.0.0"

func newTusHandler(maxBytes int64) (http.Handler, error) {
	composer := tus.NewStoreComposer()
	composer.UseCore(tusStore{})
	composer.UseTerminater(tusStore{})
	composer.UseLengthDeferrer(tusStore{})
	// The swap is what keeps writers apart. The lock only makes a request whose link has
	// silently died store what it has, when its client comes back to the same core.
	composer.UseLocker(memorylocker.New())
	handler, err := tus.NewHandler(tus.Config{
		StoreComposer: composer, BasePath: protocol.UploadsPath, MaxSize: maxBytes,
		DisableDownload: true, Cors: &tus.CorsConfig{Disable: true},
		GracefulRequestCompletionTimeout: stepTimeout,
		Logger:                           expslog.New(expslog.NewTextHandler(io.Discard, &expslog.HandlerOptions{Level: expslog.LevelError + 1})),
	})
	return http.StripPrefix(protocol.UploadsPath, handler), err
}

// ServeUploads answers a tus request that names no upload, unless it returns an error.
// The caller has passed [Service.CheckUpload].
func (s *Service) ServeUploads(w http.ResponseWriter, r *http.Request, c channel.Caller) error {
	return (&tusRequest{service: s, caller: c}).serve(w, r)
}

// ServeUpload answers a tus request about one upload, unless it returns an error.
func (s *Service) ServeUpload(w http.ResponseWriter, r *http.Request, c channel.Caller, id string) error {
	request := &tusRequest{service: s, caller: c}
	// The handler would let a stranger interrupt the uploader before it asked the store.
	if err := request.load(r.Context(), id); err != nil {
		return err
	}
	return request.serve(w, r)
}

// tusRequest is one request, and to the handler the upload that it is about.
type tusRequest struct {
	service *Service
	caller  channel.Caller
	file    *file
	// size is the file's, or one that this request has declared. That is stored along
	// with the request's first part, so no record has all its bytes and is unfinished.
	size int64
	// failure is the store's, which the handler would turn into text.
	failure error
}

type tusRequestKey struct{}

func (t *tusRequest) serve(w http.ResponseWriter, r *http.Request) error {
	response := hold(w)
	t.service.tus.ServeHTTP(response, r.WithContext(context.WithValue(r.Context(), tusRequestKey{}, t)))
	if !response.refused() {
		if response.header.Get("Location") != "" {
			response.header.Set("Location", protocol.UploadsPath+"/"+t.file.id) // a core does not know the edge's address
		}
		response.header.Del("Content-Length") // a POST that stands for HEAD would promise a body
		response.start()
		return nil
	}
	response.passOn("Tus-Resumable")
	if t.failure != nil {
		return t.failure
	}
	name, detail, _ := strings.Cut(strings.TrimSpace(string(response.reason)), ": ")
	switch {
	case response.status >= http.StatusInternalServerError || name == tus.ErrUnexpectedEOF.ErrorCode || name == tus.ErrUploadInterrupted.ErrorCode:
		// Of the statuses that would fit, tus clients retry only this one.
		return protocol.Errorf(protocol.CodeUnavailable, "the request was cut short: ask for the upload's offset, and go on from there")
	case name == tus.ErrMaxSizeExceeded.ErrorCode:
		return t.service.CheckSize(t.service.MaxFileBytes + 1)
	case response.status == http.StatusRequestEntityTooLarge:
		return protocol.Errorf(protocol.CodeTooLarge, "the body goes past the upload's length")
	case response.status == http.StatusConflict:
		return protocol.Errorf(protocol.CodeConflict, "Upload-Offset must be %d, where the upload stands", t.file.received())
	case response.status == http.StatusMethodNotAllowed:
		return protocol.Errorf(protocol.CodeWrongMethod, "an upload takes HEAD, PATCH or DELETE, and so does X-HTTP-Method-Override")
	case response.status == http.StatusPreconditionFailed:
		w.Header().Set("Tus-Version", tusVersion)
	}
	return refusal(protocol.CodeInvalidArgument, response.status, detail)
}

func (t *tusRequest) note(err error) error {
	t.failure = cmp.Or(t.failure, err)
	return err
}

// load finds an upload of the caller's. One that a send has claimed is no longer an
// upload, so a client that remembers its address starts afresh.
func (t *tusRequest) load(ctx context.Context, id string) error {
	r, err := t.service.localRef(ctx, t.caller.Workspace, id)
	if err != nil {
		return err
	}
	if t.file, err = t.service.own(ctx, r, t.caller.User); err != nil {
		return err
	}
	if t.file.claimed() {
		return NotFound(id)
	}
	t.size = t.file.File.Size
	return nil
}

func (t *tusRequest) GetInfo(context.Context) (tus.FileInfo, error) {
	return tus.FileInfo{
		ID: t.file.id, Size: max(t.size, 0), SizeIsDeferred: t.size == unknownSize, Offset: t.file.received(),
		MetaData: tus.MetaData{"filename": t.file.File.Name},
	}, nil
}

func (t *tusRequest) DeclareLength(_ context.Context, length int64) error {
	t.size = length
	return nil
}

// WriteChunk keeps what arrived before a link broke, since the handler then ends
// content cleanly and lets ctx live a while longer.
func (t *tusRequest) WriteChunk(ctx context.Context, offset int64, content io.Reader) (int64, error) {
	if err := t.service.CheckUpload(t.caller, t.service.Peers.LocalRegion()); err != nil {
		return 0, t.note(err)
	}
	next := t.file.record
	next.File.Size = t.size
	if err := t.service.receive(ctx, t.file, next, content, false); err != nil {
		return 0, t.note(err)
	}
	return t.file.received() - offset, nil
}

// FinishUpload has work only for a file that was declared empty.
func (t *tusRequest) FinishUpload(ctx context.Context) error {
	if t.failure != nil {
		return t.failure
	}
	_, err := t.WriteChunk(ctx, 0, http.NoBody)
	return err
}

func (t *tusRequest) Terminate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	removed, err := t.service.remove(ctx, t.file)
	if err == nil && !removed {
		err = errOvertaken
	}
	return t.note(err)
}

func (*tusRequest) GetReader(context.Context) (io.ReadCloser, error) {
	return nil, errors.ErrUnsupported
}

// tusStore hands the handler the request that its context carries.
type tusStore struct{}

func (tusStore) NewUpload(ctx context.Context, info tus.FileInfo) (_ tus.Upload, err error) {
	t := ctx.Value(tusRequestKey{}).(*tusRequest)
	if t.size = info.Size; info.SizeIsDeferred {
		t.size = unknownSize
	}
	t.file, err = t.service.begin(ctx, t.caller, cmp.Or(info.MetaData["filename"], info.MetaData["name"]), t.size, info.Size)
	return t, t.note(err)
}

func (tusStore) GetUpload(ctx context.Context, id string) (tus.Upload, error) {
	t := ctx.Value(tusRequestKey{}).(*tusRequest)
	return t, t.note(t.load(ctx, id))
}

func (tusStore) AsTerminatableUpload(u tus.Upload) tus.TerminatableUpload { return u.(*tusRequest) }

func (tusStore) AsLengthDeclarableUpload(u tus.Upload) tus.LengthDeclarableUpload {
	return u.(*tusRequest)
}

// ChannelOfUpload returns the channel_id in a tus request's metadata.
func ChannelOfUpload(r *http.Request) string {
	return tus.ParseMetadataHeader(r.Header.Get("Upload-Metadata"))["channel_id"]
}
