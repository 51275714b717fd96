package files

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// maxSkipBytes is the furthest that reading on is cheaper than a new request.
const maxSkipBytes = 1 << 20

// reader is a file's objects as one stream. It asks for nothing until it is read.
type reader struct {
	ctx     context.Context
	service *Service
	ref     ref
	parts   []object
	size    int64

	position int64
	// body, if it is not nil, has the bytes from bodyAt up to bodyEnd.
	body            io.ReadCloser
	bodyAt, bodyEnd int64
	// failure is storage's first error, which a consumer may have swallowed.
	failure error
}

func (s *Service) open(ctx context.Context, r ref, parts []object) *reader {
	return &reader{ctx: ctx, service: s, ref: r, parts: parts, size: (&record{Parts: parts}).received()}
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.size
	}
	if offset < 0 {
		return 0, errors.New("seek before the start of a file")
	}
	r.position = offset
	return offset, nil
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.failure != nil {
		return 0, r.failure
	}
	if r.position >= r.size {
		return 0, io.EOF
	}
	if err = r.reach(); err == nil {
		n, err = r.body.Read(p)
		r.position += int64(n)
		r.bodyAt = r.position
	}
	if errors.Is(err, io.EOF) {
		if err = nil; r.bodyAt != r.bodyEnd {
			err = fmt.Errorf("file %s: %w", r.ref.id, ErrShort)
		}
	}
	r.failure = err
	return n, err
}

// reach makes body start at position.
func (r *reader) reach() (err error) {
	if gap := r.position - r.bodyAt; r.body != nil && gap >= 0 && gap <= maxSkipBytes && r.position < r.bodyEnd {
		_, err = io.CopyN(io.Discard, r.body, gap)
		return err
	}
	r.Close()
	r.bodyAt, r.bodyEnd = r.position, 0
	for _, part := range r.parts {
		start := r.bodyEnd
		if r.bodyEnd += part.Size; r.position < r.bodyEnd {
			r.body, err = r.service.Objects.Read(r.ctx, r.ref.key(part), r.position-start, r.bodyEnd-r.position)
			break
		}
	}
	return err
}

func (r *reader) Close() {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
}
