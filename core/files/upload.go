package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// partBytes is the most that a core's death can lose of an upload, and the most
	// that goes to S3 in one request.
	partBytes = 16 << 20
	// maxParts bounds a record. Each request of a resumable upload ends a part.
	maxParts = 10_000
	// LargestLimit is the highest MaxFileBytes. It leaves a third of the parts for short ones.
	LargestLimit = 100 << 30

	objectNameChars = 13
	unnamed         = "file"
)

var errOvertaken = protocol.Errorf(protocol.CodeConflict, "another request changed the upload meanwhile: ask for its offset again")

// CheckUpload refuses an upload that this core would not take from the caller. It
// comes before any of the body is read.
func (s *Service) CheckUpload(c channel.Caller, region string) error {
	if !c.Settings.MembersCanUpload && !c.Role.ManagesChannels() {
		return protocol.Errorf(protocol.CodeForbidden, "this workspace's settings do not let members upload files")
	}
	return s.checkServes(region)
}

// CheckSize refuses a size past the limit.
func (s *Service) CheckSize(size int64) error {
	if size > s.MaxFileBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "the file is over the limit of %d bytes", s.MaxFileBytes)
	}
	return nil
}

// Upload stores all of content in this region, or nothing. expected is about its size,
// or negative if that is unknown. The caller has passed [Service.CheckUpload].
func (s *Service) Upload(ctx context.Context, c channel.Caller, name string, expected int64, content io.Reader) (*protocol.File, error) {
	f, err := s.begin(ctx, c, name, unknownSize, min(max(expected, 0), s.MaxFileBytes))
	if err != nil {
		return nil, err
	}
	if err := s.receive(ctx, f, f.record, &wholeContent{source: content}, true); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
		defer cancel()
		_, _ = s.remove(ctx, f) // what this leaves is in the index
		return nil, err
	}
	return &f.File, nil
}

// wholeContent tells a failure of the client from one of storage. It goes on failing,
// where a request's body that was cut would next report a clean end.
type wholeContent struct {
	source io.Reader
	ended  error
}

func (c *wholeContent) Read(p []byte) (n int, _ error) {
	if c.ended == nil {
		n, c.ended = c.source.Read(p)
	}
	if c.ended != nil && c.ended != io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut
		return n, protocol.Errorf(protocol.CodeTimeout, "the file did not arrive whole")
	}
	return n, c.ended
}

// begin makes an upload with no parts.
func (s *Service) begin(ctx context.Context, c channel.Caller, name string, size, reserve int64) (*file, error) {
	// A client may send the path that the file had on its own machine.
	name = cmp.Or(name[strings.LastIndexAny(name, `/\`)+1:], unnamed)
	if err := protocol.CheckFileName(name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	f := &file{ref: newRef(c.Workspace, s.Peers.LocalRegion())}
	first := record{File: protocol.File{ID: f.id, Name: name, Size: size}, Uploader: c.User, Reserved: reserve, Changed: s.Now()}
	if err := s.reserve(ctx, f.ref, c.User, reserve); err != nil {
		return nil, err
	}
	if err := s.schedule(ctx, f.ref, first.Changed.Add(protocol.UnsentFileLifetime)); err != nil {
		return nil, err
	}
	return f, s.commit(ctx, f, first)
}

// receive adds content to an unfinished upload, a part at a time, and finishes it on
// reaching its size. next is f's record, perhaps with its size newly declared. If last
// is set, the end of content is the end of the file.
func (s *Service) receive(ctx context.Context, f *file, next record, content io.Reader, last bool) error {
	buffered := bufio.NewReader(content)
	ended := func() bool {
		_, err := buffered.Peek(1)
		return errors.Is(err, io.EOF)
	}
	for !f.Finished {
		if next.received() != next.File.Size && !ended() {
			if err := s.addPart(ctx, f.ref, &next, buffered); err != nil {
				return err
			}
		}
		if last && ended() {
			next.File.Size = next.received()
		}
		if next.received() == next.File.Size {
			if err := s.finish(ctx, f.ref, &next); err != nil {
				return err
			}
		} else if len(next.Parts) == len(f.Parts) && next.File.Size == f.File.Size {
			return nil
		}
		next.Changed = s.Now()
		if err := s.commit(ctx, f, next); err != nil {
			return err
		}
	}
	return nil
}

// addPart stores the next part of content, of which some is left.
func (s *Service) addPart(ctx context.Context, r ref, next *record, content io.Reader) error {
	received := next.received()
	if len(next.Parts) >= maxParts {
		return protocol.Errorf(protocol.CodeTooLarge, "an upload may take at most %d requests: send more in each", maxParts)
	}
	if received == next.Reserved {
		next.Reserved = max(next.File.Size, min(received+s.partBytes, s.MaxFileBytes))
		if err := s.CheckSize(received + 1); err != nil {
			return err
		}
		if err := s.reserve(ctx, r, next.Uploader, next.Reserved); err != nil {
			return err
		}
	}
	room := min(s.partBytes, next.Reserved-received)
	if next.File.Size != unknownSize {
		room = min(room, next.File.Size-received)
	}
	part, err := s.put(ctx, r, io.LimitReader(content, room))
	next.Parts = append(slices.Clip(next.Parts), part)
	return err
}

func (s *Service) put(ctx context.Context, r ref, content io.Reader) (o object, err error) {
	o.Name = randomName(objectNameChars)
	o.Size, err = s.Objects.Put(ctx, r.key(o), content)
	return o, s.StorageError(err)
}

// commit stores next in place of f. If another writer came first, the objects that only
// next lists are deleted.
func (s *Service) commit(ctx context.Context, f *file, next record) error {
	won, err := s.swap(ctx, f, &next)
	if won || err != nil {
		return err
	}
	listed := f.objects()
	for _, o := range next.objects() {
		if !slices.Contains(listed, o) {
			_ = s.Objects.Delete(ctx, f.key(o)) // cleaning tries again
		}
	}
	if !f.exists() {
		return NotFound(f.id)
	}
	return errOvertaken
}
