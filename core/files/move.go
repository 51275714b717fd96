package files

import (
	"context"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
)

// Stored is a file, to one who copies a workspace.
type Stored struct{ f *file }

// StoredIn returns the file that a record of the registry holds, or nil if it is another kind of record.
func StoredIn(name store.RecordName, stored []byte) (*Stored, error) {
	id, isFile := strings.CutPrefix(name.Group, ref{}.recordName().Group)
	if !isFile {
		return nil, nil
	}
	f := &file{ref: ref{name.Workspace, id}}
	return &Stored{f}, f.adopt(stored)
}

// Keys returns those of the file's objects.
func (s *Stored) Keys() (keys []string) {
	for _, o := range s.f.objects() {
		keys = append(keys, s.f.key(o))
	}
	return keys
}

// Index has this region clean up a file that is being copied to it, if no message comes to
// carry it. It needs only Peers and Now.
func (c Config) Index(ctx context.Context, s *Stored) error {
	if s.f.Sent {
		return nil
	}
	return (&Service{Config: c}).schedule(ctx, s.f.ref, c.Now())
}
