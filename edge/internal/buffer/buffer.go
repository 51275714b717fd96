// Package buffer lends byte buffers, so that a connection holds one only while
// it has bytes in flight.
package buffer

import (
	"math/bits"
	"sync"
)

// Buffers are pooled by size, in powers of two, so that a small write never pins
// a large buffer.
const (
	minSizeBits = 9
	maxSizeBits = 21
)

var pools [maxSizeBits + 1]sync.Pool

// Buffer is a borrowed slice.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for size bytes.
func Get(size int) *Buffer {
	class := bits.Len(uint(max(size, 1<<minSizeBits) - 1))
	if class > maxSizeBits {
		return &Buffer{B: make([]byte, 0, size)}
	}
	if b, ok := pools[class].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{B: make([]byte, 0, 1<<class)}
}

// Release gives the buffer back. Nothing may use it afterwards.
func (b *Buffer) Release() {
	if class := bits.Len(uint(cap(b.B))) - 1; class <= maxSizeBits {
		b.B = b.B[:0]
		pools[class].Put(b)
	}
}

// Write appends p. It never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.B = append(b.B, p...)
	return len(p), nil
}
