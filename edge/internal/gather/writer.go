package gather

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/edge/internal/socket"
)

const (
	// maxHeldBytes bounds what a writer holds or is writing, unless its caller waits in Flush.
	maxHeldBytes = 16 << 10
	// maxKeptRuns bounds the list that a writer keeps between holds.
	maxKeptRuns = 64
	// A stream is quiet if its frames come this many holds apart. Its next one would
	// probably wait alone, so it does not wait.
	quietHolds = 2
	// Each gap between frames counts for a quarter of their mean. The longest that counts
	// is enough to make any stream quiet.
	gapWeight  = 4
	longestGap = gapWeight * quietHolds * maxHold
)

// Writer writes to one stream.
type Writer struct {
	pacer *Pacer
	// asked says that the client has sent something since the last Add.
	asked atomic.Bool
	// flushing says that the stream has yet to take some bytes. Nothing is held behind
	// those, so what a slow client has not read stays in its session's queue, and counts.
	flushing atomic.Bool

	mu        sync.Mutex // guards the next two
	held      [][]byte
	heldBytes int

	// The pacer's lock guards these.
	listed                bool
	next                  *Writer
	lastAdd, meanGap, due time.Duration

	writing sync.Mutex // held while writing, and taken before mu; guards err
	err     error
	stream  socket.DeadlineWriter
	stall   time.Duration
	failed  func()
}

// NewWriter returns a writer that gives up once the stream has taken nothing for stall.
// It calls failed if it could not write what it held.
func (p *Pacer) NewWriter(stream socket.DeadlineWriter, stall time.Duration, failed func()) *Writer {
	return &Writer{pacer: p, stream: stream, stall: stall, failed: failed}
}

// Asked notes that the client may be waiting for an answer, so what comes next is not held.
func (w *Writer) Asked() { w.asked.Store(true) }

// Add takes runs of frames, size bytes in all, which must never change. It does not wait.
// If held is true they are written in a moment. If not, the caller must Flush before it
// adds more.
func (w *Writer) Add(runs [][]byte, size int) (held bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held, w.heldBytes = append(w.held, runs...), w.heldBytes+size
	return w.pacer.admit(w, w.asked.Swap(false) || w.flushing.Load() || w.heldBytes > maxHeldBytes)
}

// Flush returns once the stream has taken all that was added.
func (w *Writer) Flush() error {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.flushing.Store(true)
	defer w.flushing.Store(false)
	out := w.take()
	defer out.Release()
	if w.err == nil && len(out.B) > 0 {
		w.err = socket.WriteAll(w.stream, out.B, w.stall)
	}
	return w.err
}

func (w *Writer) take() *buffer.Buffer {
	w.mu.Lock()
	defer w.mu.Unlock()
	out := buffer.Get(w.heldBytes)
	for _, run := range w.held {
		out.B = append(out.B, run...)
	}
	clear(w.held)
	if w.held, w.heldBytes = w.held[:0], 0; cap(w.held) > maxKeptRuns {
		w.held = nil
	}
	return out
}
