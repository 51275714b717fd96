package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
)

// idPattern is 130 random bits, and the region that keeps the file.
var idPattern = regexp.MustCompile(`^[a-z2-7]{26}-[a-z][a-z0-9-]{0,31}$`)

// ref names a file. Its id matches idPattern.
type ref struct{ workspace, id string }

func newRef(workspace, region string) ref { return ref{workspace, randomName(26) + "-" + region} }

func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

func parseRef(workspace, id string) (ref, error) {
	if !idPattern.MatchString(id) {
		return ref{}, NotFound(id)
	}
	return ref{workspace, id}, nil
}

// localRef is parseRef for a file whose objects this core must reach.
func (s *Service) localRef(ctx context.Context, workspace, id string) (ref, error) {
	r, err := parseRef(workspace, id)
	if err != nil {
		return r, err
	}
	region, err := s.regionOf(ctx, r)
	if err != nil {
		return r, err
	}
	return r, s.checkServes(region)
}

// RegionOf returns the region that a file's id names.
func RegionOf(id string) string {
	_, region, _ := strings.Cut(id, "-")
	return region
}

// regionOf returns the region that keeps a file. That is the one in its id, unless it came
// from an embedded server with its workspace.
func (s *Service) regionOf(ctx context.Context, r ref) (string, error) {
	named := RegionOf(r.id)
	if named != workspace.EmbeddedRegion {
		return named, nil
	}
	w, err := s.Workspaces.Get(ctx, r.workspace)
	if err != nil {
		return "", err
	}
	return w.Record().RegionNamed(named), nil
}

func (r ref) recordName() store.RecordName {
	return store.RecordName{Workspace: r.workspace, Group: "file\n" + r.id}
}

// objectPrefix starts the keys of all the file's objects, and no others.
func (r ref) objectPrefix() string { return Folder(r.workspace) + r.id[:2] + "/" + r.id + "." }

// Folder has the objects of a workspace's files. Its id may be any text, so its hash stands for it.
func Folder(workspace string) string {
	hash := sha256.Sum256([]byte(workspace))
	return "files/" + hex.EncodeToString(hash[:16]) + "/"
}

func (r ref) key(o object) string { return r.objectPrefix() + o.Name }
