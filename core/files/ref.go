package files

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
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
func (s *Service) localRef(workspace, id string) (ref, error) {
	r, err := parseRef(workspace, id)
	if err != nil {
		return r, err
	}
	return r, s.checkServes(r.region())
}

// RegionOf returns the region that a file's id names.
func RegionOf(id string) string {
	_, region, _ := strings.Cut(id, "-")
	return region
}

func (r ref) region() string { return RegionOf(r.id) }

func (r ref) recordName() store.RecordName {
	return store.RecordName{Workspace: r.workspace, Group: "file\n" + r.id}
}

// objectPrefix starts the keys of all the file's objects, and no others. A workspace's
// id may be any text, so its hash stands for it.
func (r ref) objectPrefix() string {
	workspace := sha256.Sum256([]byte(r.workspace))
	return "files/" + hex.EncodeToString(workspace[:16]) + "/" + r.id[:2] + "/" + r.id + "."
}

func (r ref) key(o object) string { return r.objectPrefix() + o.Name }
