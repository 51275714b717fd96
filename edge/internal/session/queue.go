package session

import (
	"bytes"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxBatchBytes bounds the frames of one write. What the kernel does not take of a write
// is copied for that session alone, while frames that still wait here are shared.
const maxBatchBytes = 128 << 10

// maxPooledRuns keeps the list of one very slow reader out of the pool.
const maxPooledRuns = 1024

// Batch is what a session writes at once, in the order of its fields.
type Batch struct {
	// Control is bytes that the transport queued for itself.
	Control []byte
	// Runs is slices of whole frames, RunBytes long in all. Sessions share them.
	Runs     [][]byte
	RunBytes int
	// Close is the status that ends the connection, or zero if it goes on.
	Close protocol.CloseCode
	// Reason names the cause of Close, unless the client asked for it.
	Reason protocol.Code
}

// MoveFrames appends the batch's frames to out, in parts of whole frames that are at most limit
// long, unless one frame is. It calls begin before each part, and uses up Runs.
func (batch *Batch) MoveFrames(out *buffer.Buffer, limit int, begin func(out *buffer.Buffer, size int)) {
	for runs := batch.Runs; len(runs) > 0; {
		whole, cut, size := fit(runs, limit)
		begin(out, size)
		for _, run := range runs[:whole] {
			out.B = append(out.B, run...)
		}
		if runs = runs[whole:]; cut > 0 {
			out.B, runs[0] = append(out.B, runs[0][:cut]...), runs[0][cut:]
		}
	}
}

// fit finds as many frames as fit in limit, and at least one: the first whole runs, and cut
// bytes of the next, which is never all of it.
func fit(runs [][]byte, limit int) (whole, cut, size int) {
	for whole < len(runs) && size+len(runs[whole]) <= limit {
		size += len(runs[whole])
		whole++
	}
	if whole == len(runs) {
		return whole, 0, size
	}
	run := runs[whole]
	if cut = bytes.LastIndexByte(run[:limit-size], '\n') + 1; cut == 0 && whole == 0 {
		if cut = bytes.IndexByte(run[:len(run)-1], '\n') + 1; cut == 0 {
			return 1, 0, len(run)
		}
	}
	return whole, cut, size + cut
}

func (batch *Batch) size() int { return len(batch.Control) + batch.RunBytes }

func (batch *Batch) reset() {
	clear(batch.Runs)
	*batch = Batch{Runs: batch.Runs[:0]}
}

var runLists = sync.Pool{New: func() any { return new([][]byte) }}

// frameQueue refers to the frames that wait for one session. An empty one holds
// no memory, and one run, the usual case, needs no list.
type frameQueue struct {
	only [1][]byte // in use if size is not zero and there is no list
	list *[][]byte
	size int
}

func (q *frameQueue) runs() [][]byte {
	if q.list != nil {
		return *q.list
	}
	return q.only[:min(q.size, 1)]
}

func (q *frameQueue) push(run []byte) {
	switch {
	case q.list != nil:
		*q.list = append(*q.list, run)
	case q.size == 0:
		q.only[0] = run
	default:
		q.list = runLists.Get().(*[][]byte)
		*q.list, q.only[0] = append(*q.list, q.only[0], run), nil
	}
	q.size += len(run)
}

func (q *frameQueue) pushFront(run []byte) {
	q.push(run)
	runs := q.runs()
	copy(runs[1:], runs)
	runs[0] = run
}

// moveTo fills an empty batch with as many whole frames as fit, and at least one.
func (q *frameQueue) moveTo(batch *Batch) {
	runs := q.runs()
	whole, cut, size := fit(runs, maxBatchBytes)
	batch.Runs, batch.RunBytes = append(batch.Runs, runs[:whole]...), size
	if cut > 0 {
		batch.Runs, runs[whole] = append(batch.Runs, runs[whole][:cut]), runs[whole][cut:]
	}
	if q.size -= batch.RunBytes; q.size == 0 {
		q.drop()
	} else if q.list != nil {
		*q.list = slices.Delete(runs, 0, whole)
	}
}

func (q *frameQueue) drop() {
	if q.list != nil && cap(*q.list) <= maxPooledRuns {
		clear(*q.list)
		*q.list = (*q.list)[:0]
		runLists.Put(q.list)
	}
	*q = frameQueue{}
}
