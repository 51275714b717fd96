package files

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// The index lists files by when they are next to be looked at. A group holds one slot
// of time in one stripe, and each stripe has a cursor: its first slot that may have entries.
const (
	stripes    = 16
	slotLength = 10 * time.Minute
	// leastDelay keeps a new entry out of any slot that a core with a fast clock is cleaning.
	leastDelay = 2 * slotLength
	indexPage  = 256
)

func slotAt(t time.Time) int64 { return t.Unix() / int64(slotLength/time.Second) }

func cursorName(stripe int) store.RecordName {
	return store.RecordName{Group: fmt.Sprintf("files-cleaned\n%d", stripe)}
}

func slotName(stripe int, slot int64) store.RecordName {
	return store.RecordName{Group: fmt.Sprintf("files-due\n%d\n%d", stripe, slot)}
}

// schedule has a file looked at once due has passed. The entry is put, not swapped, so
// that uploads do not take turns; the swap that makes a file's record then syncs it.
func (s *Service) schedule(ctx context.Context, r ref, due time.Time) error {
	stripe, slot := int(xxhash.Sum64String(r.id)%stripes), max(slotAt(due), slotAt(s.Now().Add(leastDelay)))
	// This writes only for a stripe's first entry, and after the clock has stepped back.
	if _, err := store.Update(ctx, s.registry(), cursorName(stripe), func(old []byte) ([]byte, error) {
		if cursor, err := decode[int64](old); err != nil || (old != nil && cursor <= slot) {
			return old, err
		}
		return encode(slot)
	}); err != nil {
		return err
	}
	name := slotName(stripe, slot)
	name.Name = r.id + "\n" + r.workspace
	entry, err := encode(struct{}{})
	if err != nil {
		return err
	}
	return s.registry().Put(ctx, name, entry)
}

// KeepClean cleans the stripes that are this core's, at each interval, until ctx ends.
// Cores that both take a stripe for theirs only repeat each other's work.
func (s *Service) KeepClean(ctx context.Context, interval time.Duration, mine func(stripe int) bool) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		for stripe := range stripes {
			if !mine(stripe) {
				continue
			}
			if err := s.cleanStripe(ctx, stripe); err != nil && ctx.Err() == nil {
				s.Logger.Warn("cannot clean up unsent files", "error", err)
				break
			}
		}
	}
}

func (s *Service) cleanStripe(ctx context.Context, stripe int) error {
	stored, err := s.registry().Get(ctx, cursorName(stripe))
	if stored == nil || err != nil {
		return err
	}
	first, err := decode[int64](stored)
	slot := first
	for end := slotAt(s.Now()); slot < end && err == nil; {
		if err = s.cleanSlot(ctx, slotName(stripe, slot)); err == nil {
			slot++
		}
	}
	if slot == first {
		return err
	}
	cursor, failure := encode(slot)
	if failure == nil {
		_, failure = s.registry().Swap(ctx, cursorName(stripe), stored, cursor)
	}
	return errors.Join(err, failure)
}

func (s *Service) cleanSlot(ctx context.Context, after store.RecordName) error {
	for {
		entries, err := s.registry().List(ctx, after, indexPage)
		if err != nil {
			return err
		}
		if err := each(len(entries), func(i int) error {
			return s.cleanEntry(ctx, store.RecordName{Group: after.Group, Name: string(entries[i].Name)}, entries[i].Value)
		}); err != nil || len(entries) < indexPage {
			return err
		}
		after.Name = string(entries[len(entries)-1].Name)
	}
}

// cleanEntry puts off a file that cannot be settled now, so that it holds up no others.
func (s *Service) cleanEntry(ctx context.Context, name store.RecordName, value []byte) error {
	if _, err := decode[struct{}](value); err != nil {
		return err
	}
	var r ref
	r.id, r.workspace, _ = strings.Cut(name.Name, "\n")
	again, err := s.cleanFile(ctx, r)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		s.Logger.Warn("cannot clean up a file yet", "file", r.id, "error", err)
		again = s.Now()
	}
	if !again.IsZero() {
		if err := s.schedule(ctx, r, again); err != nil {
			return err
		}
	}
	return s.registry().Put(ctx, name, nil)
}

// cleanFile returns when to look again, if ever. A send swaps the record before it is
// queued, so either that makes the swap here fail, or the send finds no file.
func (s *Service) cleanFile(ctx context.Context, r ref) (again time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, leastDelay)
	defer cancel()
	f, err := s.load(ctx, r)
	if err != nil {
		return again, err
	}
	if due := f.Changed.Add(protocol.UnsentFileLifetime); due.After(s.Now()) {
		return due, nil
	}
	settled, err := s.inMessage(ctx, f)
	if settled {
		settled, err = s.keep(ctx, f)
	} else if err == nil {
		settled, err = s.remove(ctx, f)
	}
	if !settled {
		again = s.Now()
	}
	return again, err
}

// keep hands a file over to its message for good, unless its record has changed.
func (s *Service) keep(ctx context.Context, f *file) (bool, error) {
	next := f.record
	next.Sent = true
	if won, err := s.swap(ctx, f, &next); !won {
		return false, err
	}
	return true, errors.Join(s.deleteUnlisted(ctx, f), s.release(ctx, f.ref, f.Uploader))
}

// remove deletes a file, unless its record has changed. The record goes first, and the
// rest can be repeated without it.
func (s *Service) remove(ctx context.Context, f *file) (removed bool, err error) {
	if uploader := f.Uploader; f.exists() {
		if won, err := s.swap(ctx, f, nil); !won {
			return false, err
		}
		err = s.release(ctx, f.ref, uploader)
	}
	return true, errors.Join(err, s.deleteUnlisted(ctx, f))
}

// deleteUnlisted deletes the objects of a file that is finished or gone, other than
// those that its record lists. A core that died while writing leaves some.
func (s *Service) deleteUnlisted(ctx context.Context, f *file) error {
	listed := make(map[string]bool)
	for _, o := range f.objects() {
		listed[f.key(o)] = true
	}
	var deleting errgroup.Group
	deleting.SetLimit(parallelReads)
	for found, err := range s.Objects.List(ctx, f.objectPrefix()) {
		if err != nil {
			return s.StorageError(errors.Join(err, deleting.Wait()))
		}
		if !listed[found.Key] {
			deleting.Go(func() error { return s.Objects.Delete(ctx, found.Key) })
		}
	}
	return s.StorageError(deleting.Wait())
}
