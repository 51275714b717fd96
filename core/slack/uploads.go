package slack

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	checkCall, removeCall = "imports.check", "imports.remove"
	userMapName           = "user-map"
)

// idPattern is what [jobs.NewID] gives, and is safe in an object's key.
var idPattern = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

// upload is an archive's record, which is there from before its first object until after its last.
type upload struct {
	Workspace string    `json:"workspace"`
	Touched   time.Time `json:"touched"`
}

func uploadRecord(id string) store.RecordName {
	return store.RecordName{Group: "import-uploads", Name: id}
}

func objectPrefix(id string) string { return "imports/" + id + "." }

func partKey(id string, part int64) string { return objectPrefix(id) + strconv.FormatInt(part, 10) }

func noUpload(id string) error {
	return protocol.Errorf(protocol.CodeNotFound, "there is no upload %.40q: it may have been imported or abandoned", id)
}

// CreateUpload begins an upload. Like the two methods below, it is called in the workspace's home.
func (s *Service) CreateUpload(ctx context.Context, w *workspace.Workspace) (*protocol.ImportUpload, error) {
	id := jobs.NewID(s.Region.Now())
	_, err := people.Update(ctx, s.registry(), uploadRecord(id), func(u *upload) error {
		*u = upload{w.ID(), s.Region.Now()}
		return nil
	})
	return &protocol.ImportUpload{ID: id, PartBytes: protocol.ImportPartBytes}, err
}

// PutPart stores a part, from zero, in place of any with its number.
func (s *Service) PutPart(ctx context.Context, w *workspace.Workspace, id string, part int64, content []byte) error {
	return s.put(ctx, w, id, partKey(id, part), content)
}

// PutUserMap stores a user map, if it can be read.
func (s *Service) PutUserMap(ctx context.Context, w *workspace.Workspace, id string, content []byte) (*protocol.ImportUserMap, error) {
	rows, err := parseUserMap(content)
	if err != nil {
		return nil, err
	}
	return &protocol.ImportUserMap{Rows: len(rows)}, s.put(ctx, w, id, objectPrefix(id)+userMapName, content)
}

func (s *Service) put(ctx context.Context, w *workspace.Workspace, id, key string, content []byte) error {
	if err := s.checkNotStarted(ctx, w, id); err != nil {
		return err
	}
	if err := s.touch(ctx, w.ID(), id); err != nil {
		return err
	}
	if _, err := s.Region.Objects.Put(ctx, key, bytes.NewReader(content)); err != nil {
		return s.Files.StorageError(err)
	}
	// If the upload was removed meanwhile, nothing else would find this object.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyInterval)
	defer cancel()
	err := s.checkOwn(ctx, w.ID(), id)
	if protocol.HasCode(err, protocol.CodeNotFound) {
		return errors.Join(err, s.Files.StorageError(s.Region.Objects.Delete(ctx, key)))
	}
	return err
}

func (s *Service) checkNotStarted(ctx context.Context, w *workspace.Workspace, id string) error {
	switch _, err := s.Get(ctx, w, id); {
	case err == nil:
		return protocol.Errorf(protocol.CodeConflict, "the import of upload %q has been started", id)
	case protocol.HasCode(err, protocol.CodeNotFound):
		return nil
	default:
		return err
	}
}

func (s *Service) checkOwn(ctx context.Context, workspace, id string) error {
	if !idPattern.MatchString(id) {
		return noUpload(id)
	}
	u, err := people.Read[upload](ctx, s.registry(), uploadRecord(id))
	if err == nil && u.Workspace != workspace {
		return noUpload(id)
	}
	return err
}

// touch puts off the day when an upload counts as abandoned.
func (s *Service) touch(ctx context.Context, workspace, id string) error {
	if !idPattern.MatchString(id) {
		return noUpload(id)
	}
	now := s.Region.Now()
	_, err := people.Update(ctx, s.registry(), uploadRecord(id), func(u *upload) error {
		if u.Workspace != workspace {
			return noUpload(id)
		}
		if now.Sub(u.Touched) > tidyInterval {
			u.Touched = now
		}
		return nil
	})
	return err
}

// Abandon deletes an upload whose import has not been started.
func (s *Service) Abandon(ctx context.Context, w *workspace.Workspace, id string) error {
	if err := s.checkNotStarted(ctx, w, id); err != nil {
		return err
	}
	return s.inHome(ctx, w, removeCall, uploadCall{ID: id})
}

// uploadCall asks about an upload, of a core that has its objects.
type uploadCall struct {
	Workspace, ID string
	Size          int64
}

func (s *Service) inHome(ctx context.Context, w *workspace.Workspace, name string, call uploadCall) error {
	call.Workspace = w.ID()
	body, err := protocol.Marshal(call)
	if err == nil {
		_, err = s.Region.Peers.InRegion(ctx, homeOf(w)[0], name, body)
	}
	return err
}

// serveCheck refuses an upload whose parts do not make up a size.
func (s *Service) serveCheck(ctx context.Context, body []byte) ([]byte, error) {
	call, err := jobs.Decode[uploadCall](body)
	if err == nil {
		err = s.touch(ctx, call.Workspace, call.ID)
	}
	if err != nil {
		return nil, err
	}
	if call.Size < 1 || call.Size > protocol.MaxImportParts*protocol.ImportPartBytes {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "the archive is empty, or its size is not from 1 to %d bytes", int64(protocol.MaxImportParts*protocol.ImportPartBytes))
	}
	sizes, err := s.objects(ctx, call.ID)
	for part := int64(0); err == nil && part*protocol.ImportPartBytes < call.Size; part++ {
		if has, needs := sizes[partKey(call.ID, part)], min(call.Size-part*protocol.ImportPartBytes, protocol.ImportPartBytes); has != needs {
			err = protocol.Errorf(protocol.CodeConflict, "part %d has %d bytes, and for this size it needs %d: send it, and start again", part, has, needs)
		}
	}
	return nil, err
}

// objects returns the sizes of an upload's objects, by key.
func (s *Service) objects(ctx context.Context, id string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for object, err := range s.Region.Objects.List(ctx, objectPrefix(id)) {
		if err != nil {
			return nil, s.Files.StorageError(err)
		}
		sizes[object.Key] = object.Size
	}
	return sizes, nil
}

// readUserMap returns nil if the upload has none.
func (s *Service) readUserMap(ctx context.Context, id string) ([]mapping, error) {
	content, err := s.readObject(ctx, objectPrefix(id)+userMapName, 0, protocol.MaxUserMapBytes)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, s.Files.StorageError(err)
	}
	return parseUserMap(content)
}

func (s *Service) readObject(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	content, err := s.Region.Objects.Read(ctx, key, offset, length)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
