package move

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// longerID begins the folder, inside a long id's folder of cold files, of an id that goes on from it.
const longerID = "more="

// objectsIn returns the size of each of the workspace's objects. in may be nil.
func (m *move) objectsIn(ctx context.Context, in objectstore.Copyable) (map[string]int64, error) {
	sizes := make(map[string]int64)
	if in == nil {
		return sizes, nil
	}
	for _, folder := range []string{files.Folder(m.Workspace), m.ColdFolder} {
		for object, err := range in.Walk(ctx, folder) {
			if err != nil {
				return nil, err
			}
			if !strings.HasPrefix(object.Key, folder+longerID) {
				sizes[object.Key] = object.Size
			}
		}
	}
	return sizes, nil
}

// strays returns the workspace's objects that the region has and the server has not.
func (m *move) strays(ctx context.Context) ([]string, error) {
	there, err := m.objectsIn(ctx, m.ToObjects)
	maps.DeleteFunc(there, func(key string, _ int64) bool {
		_, own := m.objects[key]
		return own
	})
	return slices.Sorted(maps.Keys(there)), err
}

func (m *move) surveyObjects(ctx context.Context, again bool) (err error) {
	if m.objects, err = m.objectsIn(ctx, m.FromObjects); err != nil {
		return err
	}
	if len(m.objects) > 0 && m.ToObjects == nil {
		return errors.New("the workspace has files or cold history, so the move needs the region's --s3-endpoint and --s3-bucket")
	}
	if strays, err := m.strays(ctx); err != nil {
		return err
	} else if len(strays) > 0 && !again {
		return fmt.Errorf("the region's bucket already has objects of workspace %q, such as %s, and a move merges nothing", m.Workspace, strays[0])
	}
	for _, id := range m.ids {
		if err := history.EachRow(ctx, m.From, id.Segments(), func(row *store.Entry) error {
			segment, err := store.Decode[store.Segment](row.Value)
			if err != nil {
				return err
			}
			return m.requireObjects(segment.GetFile().GetKey())
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *move) requireObjects(keys ...string) error {
	for _, key := range keys {
		if _, found := m.objects[key]; !found {
			return fmt.Errorf("the server's object %s is missing: if it kept files in S3, give --from-bucket", key)
		}
	}
	return nil
}

// copyObjects first deletes those of an earlier attempt that the server has since deleted.
func (m *move) copyObjects(ctx context.Context) error {
	strays, err := m.strays(ctx)
	if err == nil {
		err = each(ctx, strays, func(ctx context.Context, key string) error { return m.ToObjects.Delete(ctx, key) })
	}
	if err != nil {
		return err
	}
	var counting sync.Mutex
	return each(ctx, slices.Sorted(maps.Keys(m.objects)), func(ctx context.Context, key string) error {
		if err := m.copyObject(ctx, key, m.objects[key]); err != nil {
			return fmt.Errorf("copy %s: %w", key, err)
		}
		counting.Lock()
		defer counting.Unlock()
		m.report.Objects, m.report.Bytes = m.report.Objects+1, m.report.Bytes+m.objects[key]
		m.Progress(protocol.Progress{Stage: "objects", Done: m.report.Objects, Total: int64(len(m.objects))})
		return nil
	})
}

// copyObject leaves one that is there and equal, as after an earlier attempt, or when the
// region has taken over the server's bucket.
func (m *move) copyObject(ctx context.Context, key string, size int64) error {
	want, err := digest(ctx, m.FromObjects, key, size)
	if err != nil {
		return err
	}
	if got, err := digest(ctx, m.ToObjects, key, size); err == nil && bytes.Equal(got, want) {
		return nil
	}
	content, err := m.FromObjects.Read(ctx, key, 0, size+1)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := m.ToObjects.Put(ctx, key, content); err != nil {
		return err
	}
	got, err := digest(ctx, m.ToObjects, key, size)
	if err == nil && !bytes.Equal(got, want) {
		return differs("it")
	}
	return err
}

func digest(ctx context.Context, in objectstore.Store, key string, size int64) ([]byte, error) {
	content, err := in.Read(ctx, key, 0, size+1) // the extra byte shows one that is longer
	if err != nil {
		return nil, err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return hash.Sum(nil), err
}
