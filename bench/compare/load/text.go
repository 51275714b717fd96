package load

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/dunlin-im/dunlin/bench/compare/order"
)

// A text starts with its label: a mark that is in no server's JSON, and its id in hex. So one
// scan for one byte finds it, and the rest of the text is stepped over.
const (
	mark = '~'
	// LabelBytes is the length of a label.
	LabelBytes = 1 + 8
)

// filler is made-up words with a natural spread of frequencies, so that texts compress and
// index about as real ones do.
var filler = sync.OnceValue(func() (words []byte) {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 50_000)
	for len(words) < 1<<20 {
		words = append(strconv.AppendUint(words, (ranks.Uint64()+1)*7919, 36), ' ')
	}
	return words
})

// AppendText appends the text of a message, which is size bytes and needs no escaping.
func AppendText(out []byte, id order.ID, size int) []byte {
	length := size - LabelBytes - 1
	start := int(rand.NewPCG(uint64(id), 3).Uint64() % uint64(len(filler())-length))
	return append(fmt.Appendf(out, "%c%08x ", mark, id), filler()[start:start+length]...)
}

// cutText splits p around the first text in it. The text is nil if there is no whole one.
func cutText(p []byte, size int) (before, text, after []byte) {
	start := bytes.IndexByte(p, mark)
	if start < 0 || len(p) < start+size {
		return p, nil, nil
	}
	return p[:start], p[start : start+size], p[start+size:]
}

// IDOf reads the label with which a text starts.
func IDOf(text []byte) (id order.ID, ok bool) {
	if len(text) < LabelBytes || text[0] != mark {
		return 0, false
	}
	for _, digit := range text[1:LabelBytes] {
		id = id<<4 | order.ID(digit&15+digit>>6*9)
	}
	return id, true
}
