package bleveindex

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"
	segment "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/dunlin-im/dunlin/core/search/index"
)

// Records that a generation keeps beside its documents.
const (
	// batchesRecord counts the batches applied. A new layout of documents needs a new name here.
	batchesRecord = "batches in layout 1"
	liveRecord    = "live"
)

// batchesFile holds a count of batches that reached the disk. If Scorch cannot load its
// files it falls back to an earlier state without saying so, which this gives away.
const batchesFile = "batches"

const (
	// persistTimeout is how long a write waits for a disk that is full or failing.
	persistTimeout = 30 * time.Second
	pauseOnError   = "dunlin-pause"
)

// Scorch retries a failed write at once, which on a full disk would take a whole CPU.
func init() {
	scorch.RegistryAsyncErrorCallbacks[pauseOnError] = func(error, string) { time.Sleep(time.Second) }
}

// generation is one Scorch index.
type generation struct {
	path   string
	scorch bleve.Index
	queue  *bleve.AnalysisQueue
	times  timeline

	live, damaged atomic.Bool
	// users counts calls in progress, which closing cuts short.
	users   sync.WaitGroup
	closing chan struct{}
	// writing makes reading what is stored and changing it one step.
	writing sync.Mutex
	batches uint64 // guarded by writing
}

func openGeneration(path string) (*generation, error) {
	g := &generation{path: path, queue: bleve.NewAnalysisQueue(1), closing: make(chan struct{})}
	err := guard(func() (err error) {
		// A "safe" batch waits for the disk with no way to give up, so apply does the waiting.
		config := map[string]any{"path": path, "unsafe_batch": true, "bolt_timeout": "1s", "asyncErrorCallbackName": pauseOnError}
		config["scorchMergePlanOptions"] = struct{ FloorSegmentSize int }{smallestTier}
		if g.scorch, err = scorch.NewScorch(scorch.Name, config, g.queue); err != nil {
			return err
		}
		return g.scorch.Open()
	})
	if err != nil {
		g.queue.Close()
		return nil, fmt.Errorf("open the search index: %w", err)
	}
	return g, nil
}

// reopenGeneration returns errDamaged unless the files are whole, or the system is at fault.
func reopenGeneration(path string) (*generation, error) {
	g, err := openGeneration(path)
	if err == nil {
		if err = guard(func() error { return g.read(g.verify) }); err == nil {
			return g, nil
		}
		err = errors.Join(err, g.close())
	}
	if _, system := errors.AsType[syscall.Errno](err); system {
		return nil, err
	}
	return nil, errors.Join(errDamaged, err)
}

func (g *generation) verify(snapshot *scorch.IndexSnapshot) error {
	applied, err := snapshot.GetInternal([]byte(batchesRecord))
	if applied == nil {
		return cmp.Or(err, errors.New("it is unfinished, unreadable or in another layout"))
	}
	// A crash may leave the file behind the truth, or missing.
	if reached, _ := os.ReadFile(filepath.Join(g.path, batchesFile)); bytes.Compare(reached, applied) > 0 {
		return errors.New("its latest changes are unreadable")
	}
	g.batches = binary.BigEndian.Uint64(applied)
	for _, s := range snapshot.Segments() {
		if file, ok := s.Segment().(segment.PersistedSegment); ok {
			// A merge may have replaced the file already.
			if err := checkSum(file.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	live, err := snapshot.GetInternal([]byte(liveRecord))
	g.live.Store(live != nil)
	return err
}

// checkSum checks the CRC that ends a segment's file, which Scorch writes and never reads.
func checkSum(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, info.Size()-crc32.Size); err != nil {
		return err
	}
	stored, err := io.ReadAll(file)
	if err == nil && string(stored) != string(sum.Sum(nil)) {
		return fmt.Errorf("%s fails its checksum", path)
	}
	return err
}

// missing reports whether the folder was deleted while in use.
func (g *generation) missing() bool {
	_, err := os.Stat(g.path)
	return errors.Is(err, fs.ErrNotExist)
}

func (g *generation) close() error {
	close(g.closing)
	g.users.Wait()
	defer g.queue.Close()
	return guard(g.scorch.Close)
}

// read runs do on the index as it is now.
func (g *generation) read(do func(*scorch.IndexSnapshot) error) error {
	snapshot, err := g.scorch.Reader()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return do(snapshot.(*scorch.IndexSnapshot))
}

// apply makes the changes that plan chooses, and waits until they are on disk. It
// waits even for none, since what plan found may not be on disk yet.
func (g *generation) apply(ctx context.Context, plan func(*scorch.IndexSnapshot, *bleve.Batch) error) error {
	persisted := make(chan error, 1)
	var count []byte
	batch := bleve.NewBatch()
	batch.SetPersistedCallback(func(err error) { persisted <- err })
	err := g.whileWriting(func(snapshot *scorch.IndexSnapshot) error {
		if err := plan(snapshot, batch); err != nil {
			return err
		}
		g.batches++
		count = binary.BigEndian.AppendUint64(nil, g.batches)
		batch.SetInternal([]byte(batchesRecord), count)
		return g.scorch.Batch(batch)
	})
	if err != nil {
		return err
	}
	select {
	case err := <-persisted:
		if err != nil {
			return err
		}
		return g.noteBatches(count)
	case <-g.closing:
		return index.ErrNoGeneration
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(persistTimeout):
		return fmt.Errorf("the search index cannot be written to %s; is the disk full?", g.path)
	}
}

func (g *generation) whileWriting(do func(*scorch.IndexSnapshot) error) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	return g.read(do)
}

func (g *generation) noteBatches(count []byte) error {
	file, err := os.OpenFile(filepath.Join(g.path, batchesFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(count)
	return errors.Join(err, file.Close())
}

func (g *generation) promote(ctx context.Context) error {
	err := g.apply(ctx, func(_ *scorch.IndexSnapshot, batch *bleve.Batch) error {
		batch.SetInternal([]byte(liveRecord), []byte{1})
		return nil
	})
	if err == nil {
		g.live.Store(true)
	}
	return err
}
