package people

import (
	"maps"
	"sync"
)

// maxEarly bounds the numbers kept beyond a gap. One that is dropped counts as missed.
const maxEarly = 1024

// privacyCount is the value of privacyStamp.
type privacyCount struct {
	Number uint64 `json:"number"`
	// Nonce keeps two writers from both taking one swap, and so one number, for their own.
	Nonce string `json:"nonce"`
}

// heard is which of a workspace's numbered announcements a core has had, in any order.
type heard struct {
	mu      sync.Mutex
	through uint64 // there is no gap up to here
	early   map[uint64]bool
}

func (h *heard) add(number uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.early == nil {
		h.early = make(map[uint64]bool)
	}
	if number == h.through+1 {
		h.advance(number)
	} else if number > h.through && len(h.early) < maxEarly {
		h.early[number] = true
	}
}

// skipTo reports whether any announcement up to number is missing, and stops waiting for those.
func (h *heard) skipTo(number uint64) (missed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if missed = number > h.through; missed {
		maps.DeleteFunc(h.early, func(early uint64, _ bool) bool { return early <= number })
		h.advance(number)
	}
	return missed
}

func (h *heard) advance(number uint64) {
	for h.through = number; h.early[h.through+1]; h.through++ {
		delete(h.early, h.through+1)
	}
}
