package session

import (
	"bytes"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/protocol"
)

// maxBatchBytes bounds the frames of one write, which is one WebSocket message.
// Many client libraries refuse a longer one.
const maxBatchBytes = protocol.MaxFrameBytes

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

// AppendFrames appends the batch's frames to b.
func (batch *Batch) AppendFrames(b []byte) []byte {
	for _, run := range batch.Runs {
		b = append(b, run...)
	}
	return b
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
	runs, whole := q.runs(), 0
	for whole < len(runs) && batch.RunBytes+len(runs[whole]) <= maxBatchBytes {
		batch.RunBytes += len(runs[whole])
		whole++
	}
	batch.Runs = append(batch.Runs, runs[:whole]...)
	if whole < len(runs) {
		run := runs[whole]
		cut := bytes.LastIndexByte(run[:maxBatchBytes-batch.RunBytes], '\n') + 1
		if cut == 0 && whole == 0 {
			frame, _, _ := bytes.Cut(run, []byte{'\n'})
			cut = min(len(frame)+1, len(run))
		}
		batch.Runs, runs[whole] = append(batch.Runs, run[:cut]), run[cut:]
		batch.RunBytes += cut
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
