package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dunlin-im/dunlin/internal/objectstore"
)

var (
	// ErrNeverStored is said of an id that no upload has had, as imported history can name.
	ErrNeverStored = errors.New("the file was never stored here")
	// ErrShort is said of a file that has lost some of its bytes.
	ErrShort = errors.New("an object is shorter than its record says")
)

// CopyTo writes the bytes of one of this region's files, and checks no permission. It needs
// only Objects, Peers and Workspaces. If some bytes are gone, the error has [objectstore.ErrNotFound] or
// [ErrShort] in its chain.
func (c Config) CopyTo(ctx context.Context, to io.Writer, workspace, id string) error {
	r, err := parseRef(workspace, id)
	if err != nil {
		return ErrNeverStored
	}
	s := &Service{Config: c}
	f, err := s.load(ctx, r)
	if err != nil {
		return err
	}
	if !f.exists() {
		return fmt.Errorf("the record of file %s: %w", id, objectstore.ErrNotFound)
	}
	content := s.open(ctx, r, f.Parts)
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}
