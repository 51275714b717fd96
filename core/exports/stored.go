package exports

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	readCall, purgeCall = "exports.read", "exports.purge"
	// chunkBytes is how much of another region's object one call brings.
	chunkBytes = 1 << 20
	listPage   = 256
	// indexGrace is far longer than an export takes to be queued, or its worker to stop.
	indexGrace = time.Hour
)

// objectPrefix starts the keys of all of an export's objects. Its id is unique across workspaces.
func objectPrefix(id string) string { return "exports/" + id + "." }

// ManifestKey names the object with a part's manifest. Since that has the hash in its name,
// two workers that write one part never mix their objects.
func ManifestKey(id, digest string) string { return objectPrefix(id) + digest + ".json" }

// ContentKey names the object with a part's files, end to end in its manifest's order.
func ContentKey(id, digest string) string { return objectPrefix(id) + digest + ".data" }

// CheckStorage returns nil if this region has somewhere to keep exports.
func (s Service) CheckStorage() error {
	if s.Objects != nil {
		return nil
	}
	err := protocol.Errorf(protocol.CodeUnavailable, "region %s has no storage for exports: its nodes need --s3-endpoint and --s3-bucket", s.Name)
	err.Status, err.RetryAfterMS = http.StatusNotImplemented, 0
	return err
}

// Serve registers a core's calls, by which other regions reach this one's objects.
func (s Service) Serve() {
	s.Peers.Handle(purgeCall, func(ctx context.Context, id []byte) ([]byte, error) { return nil, s.Purge(ctx, string(id)) })
	s.Peers.Handle(readCall, func(ctx context.Context, body []byte) ([]byte, error) {
		var wanted extent
		if err := protocol.Unmarshal(body, &wanted); err != nil {
			return nil, err
		}
		content, err := s.open(ctx, s.Name, wanted)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return io.ReadAll(content)
	})
}

// extent is some bytes of an object, or fewer if it ends first.
type extent struct {
	Key            string
	Offset, Length int64
}

func (s Service) open(ctx context.Context, region string, e extent) (io.ReadCloser, error) {
	if region != s.Name {
		return io.NopCloser(&farObject{ctx: ctx, service: s, region: region, left: e}), nil
	}
	if err := s.CheckStorage(); err != nil {
		return nil, err
	}
	content, err := s.Objects.Read(ctx, e.Key, e.Offset, e.Length)
	if errors.Is(err, objectstore.ErrNotFound) {
		err = protocol.Errorf(protocol.CodeNotFound, "region %s does not have this part of the export", region)
	}
	return content, err
}

// farObject reads an object through a core of the region that keeps it.
type farObject struct {
	ctx     context.Context
	service Service
	region  string
	left    extent
	chunk   []byte
}

func (o *farObject) Read(p []byte) (int, error) {
	if len(o.chunk) == 0 && o.left.Length > 0 {
		// A chunk takes in the byte before it, so that it starts inside the object.
		overlap := min(o.left.Offset, 1)
		wanted := min(o.left.Length, chunkBytes)
		body, err := protocol.Marshal(extent{o.left.Key, o.left.Offset - overlap, wanted + overlap})
		if err == nil {
			body, err = o.service.Peers.InRegion(o.ctx, o.region, readCall, body)
		}
		if err != nil {
			return 0, err
		}
		o.chunk = body[min(int(overlap), len(body)):]
		if o.left.Offset, o.left.Length = o.left.Offset+wanted, o.left.Length-wanted; int64(len(o.chunk)) < wanted {
			o.left.Length = 0
		}
	}
	if len(o.chunk) == 0 {
		return 0, io.EOF
	}
	n := copy(p, o.chunk)
	o.chunk = o.chunk[n:]
	return n, nil
}

// Purge deletes this region's objects of an export.
func (s Service) Purge(ctx context.Context, id string) error {
	if s.Objects == nil {
		return nil
	}
	for object, err := range s.Objects.List(ctx, objectPrefix(id)) {
		if err == nil {
			err = s.Objects.Delete(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete stops an export, and deletes it with its objects in every region.
func (s Service) Delete(ctx context.Context, w *workspace.Workspace, id string) (*protocol.ExportsDeleted, error) {
	parts, err := s.partsOf(ctx, w, id)
	if err != nil {
		return nil, err
	}
	return &protocol.ExportsDeleted{Deleted: 1}, s.delete(ctx, parts)
}

func (s Service) delete(ctx context.Context, parts jobs.Parts) error {
	err := s.Jobs.Cancel(ctx, parts)
	for i := 0; i < len(parts) && err == nil; i++ {
		_, err = s.Peers.InRegion(ctx, parts[i].Region, purgeCall, []byte(parts[i].ID))
	}
	if err != nil {
		return err
	}
	return s.Jobs.Remove(ctx, parts)
}

// DeleteFinished deletes all of a workspace's exports that have ended. It works on any node.
func (s Service) DeleteFinished(ctx context.Context, w *workspace.Workspace) (*protocol.ExportsDeleted, error) {
	done := new(protocol.ExportsDeleted)
	for after := ""; ; {
		page, err := s.Jobs.List(ctx, w.ID(), Kind, w.Record().Placement.Regions, after, listPage)
		for i := 0; i < len(page) && err == nil; i++ {
			var export *protocol.Export
			if export, err = describe(page[i]); err == nil && !export.State.Active() {
				done.Deleted++
				err = s.delete(ctx, page[i])
			}
			after = export.ID
		}
		if err != nil || len(page) < listPage {
			return done, err
		}
	}
}

func indexName(workspace, id string) store.RecordName {
	return store.RecordName{Group: "stored-exports", Name: workspace + "\n" + id}
}

// Index notes in a region that an export may be about to have objects there.
func (s Service) Index(ctx context.Context, region, workspace, id string) error {
	now := protocol.TSOf(s.Now())
	_, err := people.Update(ctx, s.Peers.RegistryIn(region), indexName(workspace, id), func(noted *protocol.TS) error {
		*noted = now
		return nil
	})
	return err
}

// Sweep deletes this region's share of the exports that have expired, and whatever was left
// by one that was deleted, or that ended without a result.
func (s Service) Sweep(ctx context.Context) (failure error) {
	for after := (store.RecordName{Group: indexName("", "").Group}); ; {
		entries, err := s.Store.List(ctx, after, listPage)
		for _, entry := range entries {
			after.Name = string(entry.Name)
			failure = cmp.Or(failure, s.sweep(ctx, after, entry.Value))
		}
		if len(entries) < listPage {
			return cmp.Or(err, failure)
		}
	}
}

func (s Service) sweep(ctx context.Context, name store.RecordName, listed []byte) error {
	workspace, id, _ := strings.Cut(name.Name, "\n")
	parts, err := s.Jobs.Get(ctx, workspace, Kind, []string{s.Name}, id)
	switch {
	case protocol.HasCode(err, protocol.CodeNotFound):
		noted, err := people.Read[protocol.TS](ctx, s.Store, name)
		if err = cmp.Or(err, s.Purge(ctx, id)); err == nil && s.Now().Sub(noted.Time()) > indexGrace {
			_, err = s.Store.Swap(ctx, name, listed, nil)
		}
		return err
	case err != nil || parts[0].State.Active():
		return err
	case protocol.TSOf(s.Now()) >= expiry(parts[0]):
		if err := s.Purge(ctx, id); err != nil {
			return err
		}
		return s.Jobs.Remove(ctx, parts)
	case len(parts[0].Result) == 0:
		return s.Purge(ctx, id)
	}
	return nil
}
