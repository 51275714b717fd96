package pebblestore

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// writer gathers rows into one atomic, unsynced write, and keeps the first error.
type writer struct {
	batch *pebble.Batch
	// key is room to build each row's key in; the batch copies it.
	key key
	err error
}

func newWriter(batch *pebble.Batch) *writer {
	return &writer{batch: batch, key: make(key, 0, 512)}
}

func (w *writer) set(k key, value []byte) { w.err = cmp.Or(w.err, w.batch.Set(k, value, nil)) }
func (w *writer) delete(k key)            { w.err = cmp.Or(w.err, w.batch.Delete(k, nil)) }

// put encodes r straight into the batch.
func (w *writer) put(k key, r store.Record) {
	row := w.batch.SetDeferred(len(k), r.SizeVT())
	copy(row.Key, k)
	_, err := r.MarshalToSizedBufferVT(row.Value)
	w.err = cmp.Or(w.err, err, row.Finish())
}

func (w *writer) commit() error {
	if w.err == nil {
		w.err = w.batch.Commit(pebble.NoSync)
	}
	return cmp.Or(w.err, w.batch.Close())
}
