package files

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// reservation is an entry of a user's allowance, which is one record in each region.
//
// A send does not touch the allowance, since the send may yet fail. Instead the entries
// are checked against the channels when the allowance seems to be used up.
type reservation struct {
	ID    string    `json:"id"`
	Bytes int64     `json:"bytes"`
	Made  time.Time `json:"made"`
}

// over is what an entry holds once it no longer counts.
const over = -1

var errNoAllowance = errors.New("the allowance is used up")

func allowanceName(workspace, user string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "unsent-files\n" + user}
}

func (s *Service) editAllowance(ctx context.Context, workspace, user string, edit func([]reservation) ([]reservation, error)) error {
	_, err := store.Update(ctx, s.registry(), allowanceName(workspace, user), func(old []byte) ([]byte, error) {
		entries, err := decode[[]reservation](old)
		if err == nil {
			entries, err = edit(entries)
		}
		if err != nil || len(entries) == 0 {
			return nil, err
		}
		return encode(entries)
	})
	return err
}

// reserve raises what a file counts for in its uploader's allowance.
func (s *Service) reserve(ctx context.Context, r ref, user string, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var (
		seen    []reservation
		settled map[string]int64
	)
	now := s.Now()
	edit := func(entries []reservation) ([]reservation, error) {
		seen = entries
		kept, own := make([]reservation, 0, len(entries)+1), reservation{r.id, bytes, now}
		var others int64
		for _, entry := range entries {
			if holds, changed := settled[entry.ID]; changed {
				entry.Bytes = holds
			}
			switch {
			case entry.ID == r.id:
				own.Bytes = max(own.Bytes, entry.Bytes)
			case entry.Bytes != over:
				kept, others = append(kept, entry), others+entry.Bytes
			}
		}
		if len(kept) >= protocol.MaxUnsentFiles || others+own.Bytes > s.MaxUnsentBytes {
			return nil, errNoAllowance
		}
		return append(kept, own), nil
	}
	err := s.editAllowance(ctx, r.workspace, user, edit)
	if errors.Is(err, errNoAllowance) {
		if settled, err = s.settle(ctx, r.workspace, seen); err == nil {
			err = s.editAllowance(ctx, r.workspace, user, edit)
		}
	}
	if errors.Is(err, errNoAllowance) {
		return protocol.Errorf(protocol.CodeConflict, "a user may have %d uploads, of %d bytes together, that are in no message: send or delete some",
			protocol.MaxUnsentFiles, s.MaxUnsentBytes)
	}
	return err
}

// settle returns what is really held by the entries that are out of date.
func (s *Service) settle(ctx context.Context, workspace string, entries []reservation) (map[string]int64, error) {
	holds := make([]int64, len(entries))
	if err := each(len(entries), func(i int) (err error) {
		holds[i], err = s.held(ctx, workspace, entries[i])
		return err
	}); err != nil {
		return nil, err
	}
	changed := make(map[string]int64)
	for i, entry := range entries {
		if holds[i] != entry.Bytes {
			changed[entry.ID] = holds[i]
		}
	}
	return changed, nil
}

func (s *Service) held(ctx context.Context, workspace string, entry reservation) (int64, error) {
	f, err := s.load(ctx, ref{workspace, entry.ID})
	if err != nil {
		return 0, err
	}
	sent, err := s.inMessage(ctx, f)
	switch {
	case sent, !f.exists() && s.Now().Sub(entry.Made) > stepTimeout: // a younger one may be about to exist
		return over, err
	case f.Finished:
		return f.File.Size, err
	}
	return entry.Bytes, err
}

// release takes a file out of its uploader's allowance.
func (s *Service) release(ctx context.Context, r ref, user string) error {
	return s.editAllowance(ctx, r.workspace, user, func(entries []reservation) ([]reservation, error) {
		return slices.DeleteFunc(entries, func(entry reservation) bool { return entry.ID == r.id }), nil
	})
}
