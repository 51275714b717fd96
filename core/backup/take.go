package backup

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// Config is what a backup is made of.
type Config struct {
	Setup
	// Snapshot returns the store's rows as they are now, in parts of a few megabytes. They can
	// be read once, until release, and a part is good until the next.
	Snapshot func() (parts iter.Seq2[[]byte, error], release func(), _ error)
	Objects  *Objects
	// Keys returns the secret files of the data folder, by path.
	Keys func() (map[string][]byte, error)
	// Admit says whom a backup token speaks for.
	Admit func(ctx context.Context, token string) (protocol.Bearer, error)
	// Stopping ends when the server begins to stop.
	Stopping context.Context
}

// Source makes a server's backups, one at a time.
type Source struct {
	Config
	Ledger *ledger.Ledger
	Now    func() time.Time

	taking sync.Mutex
}

// Take writes a backup as a tar stream. With newLedger it first begins another ledger.
func (s *Source) Take(ctx context.Context, to io.Writer, newLedger bool) error {
	if !s.taking.TryLock() {
		return protocol.Errorf(protocol.CodeConflict, "another backup is being taken")
	}
	defer s.taking.Unlock()
	var (
		parts   iter.Seq2[[]byte, error]
		release func()
		view    *frozen
	)
	manifest := Manifest{Setup: s.Setup}
	at, err := s.Ledger.Mark(ctx, newLedger, func() (err error) {
		view, err = s.Objects.freeze(func() (err error) {
			manifest.TakenTS = protocol.TSOf(s.Now())
			parts, release, err = s.Snapshot()
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	defer s.Objects.thaw()
	manifest.Ledger = at
	t := &taking{sender: newSender(to, manifest), objects: s.Objects, view: view}
	err = t.addStore(ctx, parts)
	release() // now, since an erasure waits for the files that it keeps
	if err == nil {
		err = t.addKeys(s.Keys)
	}
	if err == nil {
		err = t.addObjects(ctx)
	}
	if err != nil {
		return err
	}
	return t.finish()
}

// taking is one backup under way.
type taking struct {
	*sender
	objects *Objects
	view    *frozen
}

func (t *taking) addStore(ctx context.Context, parts iter.Seq2[[]byte, error]) error {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	var compressed []byte
	var number int
	for part, err := range parts {
		if err == nil {
			compressed = encoder.EncodeAll(part, compressed[:0])
			err = t.addBytes(partName(storeFolder, number, ".zst"), compressed)
		}
		if number++; err == nil {
			err = t.rescue(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *taking) addKeys(read func() (map[string][]byte, error)) error {
	keys, err := read()
	if err != nil {
		return err
	}
	encoded, err := protocol.Marshal(keys)
	if err != nil {
		return err
	}
	return t.addBytes(keysName, encoded)
}

func (t *taking) addObjects(ctx context.Context) error {
	for object, err := range ServersObjects(ctx, t.objects.plain) {
		if err == nil {
			err = t.rescue(ctx)
		}
		if err == nil && !t.objects.isSettled(t.view, object.Key) {
			err = t.addObject(ctx, object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addObject passes over one that has gone, whose deletion must have begun before the snapshot.
func (t *taking) addObject(ctx context.Context, object objectstore.Object) error {
	content, err := t.objects.plain.Read(ctx, object.Key, 0, object.Size+1)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	return t.add(objectsFolder+object.Key, object.Size, content)
}

// rescue copies the objects whose changes are waiting. It copies again one that has had its
// turn, since to know that would take memory for every object.
func (t *taking) rescue(ctx context.Context) error {
	for {
		select {
		case asked := <-t.view.rescues:
			size, err := t.objects.plain.Size(ctx, asked.key)
			if err == nil && !t.objects.isSettled(t.view, asked.key) {
				err = t.addObject(ctx, objectstore.Object{Key: asked.key, Size: size})
			}
			if err != nil && !errors.Is(err, objectstore.ErrNotFound) {
				return err
			}
			t.objects.settle(t.view, asked.key)
			close(asked.done)
		default:
			return ctx.Err()
		}
	}
}
