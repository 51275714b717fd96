package slack

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	tidyInterval = time.Minute
	tidyPage     = 100
)

func (s *Service) serveRemove(ctx context.Context, body []byte) ([]byte, error) {
	call, err := jobs.Decode[uploadCall](body)
	if err != nil {
		return nil, err
	}
	return nil, s.remove(ctx, call.Workspace, call.ID)
}

// remove deletes an upload of a workspace's, if it is there.
func (s *Service) remove(ctx context.Context, workspace, id string) error {
	if err := s.checkOwn(ctx, workspace, id); protocol.HasCode(err, protocol.CodeNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.deleteObjects(ctx, id); err != nil {
		return err
	}
	if err := store.Set(ctx, s.registry(), uploadRecord(id), nil); err != nil {
		return err
	}
	return s.deleteObjects(ctx, id) // a part that arrived meanwhile, and still found the record
}

func (s *Service) deleteObjects(ctx context.Context, id string) error {
	objects, err := s.objects(ctx, id)
	if err == nil {
		_, err = chat.Each(ctx, slices.Collect(maps.Keys(objects)), func(ctx context.Context, key string) (struct{}, error) {
			return struct{}{}, s.Region.Objects.Delete(ctx, key)
		})
	}
	return s.Files.StorageError(err)
}

// keepTidy deletes the uploads that were abandoned, and those that an ended job has left.
// Cores that do so at once only repeat each other's work.
func (s *Service) keepTidy(ctx context.Context) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, tidyInterval, nil) {
		if err := s.tidy(ctx); err != nil && ctx.Err() == nil {
			s.Region.Logger.Warn("cannot delete the archives of imports", "error", err)
		}
	}
}

func (s *Service) tidy(ctx context.Context) (failure error) {
	for after := ""; ; {
		entries, err := s.registry().List(ctx, uploadRecord(after), tidyPage)
		for _, entry := range entries {
			after = string(entry.Name)
			failure = cmp.Or(failure, s.tidyUpload(ctx, after))
		}
		if len(entries) < tidyPage {
			return cmp.Or(failure, err)
		}
	}
}

func (s *Service) tidyUpload(ctx context.Context, id string) error {
	u, err := people.Read[upload](ctx, s.registry(), uploadRecord(id))
	if err != nil || u.Workspace == "" {
		return err
	}
	parts, err := s.Region.Jobs.Get(ctx, u.Workspace, jobKind, []string{s.Region.Name}, id)
	switch unstarted := protocol.HasCode(err, protocol.CodeNotFound); {
	case unstarted && s.Region.Now().Sub(u.Touched) < protocol.ImportUploadLifetime:
		return nil
	case !unstarted && (err != nil || parts.Job().State.Active()):
		return err
	}
	return s.remove(ctx, u.Workspace, id)
}
