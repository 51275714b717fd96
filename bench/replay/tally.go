package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// tally counts what the devices report of themselves, not what was asked of them.
type tally struct {
	acked atomic.Int64

	mu sync.Mutex // guards the fields below
	// A message whose socket broke just after its ack counts under neither transport.
	overWebTransport, overWebSocket int
	devices, open, mostOpen         int
	reconnects                      int
	// byEdge counts messages by the name of their edge, in a cluster.
	byEdge map[string]int
}

// sent counts an ack, and returns how many there have been.
func (t *tally) sent(status dunlin.Status) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch status.Transport {
	case dunlin.WebTransport:
		t.overWebTransport++
	case dunlin.WebSocket:
		t.overWebSocket++
	}
	if status.Edge.Name != "" {
		t.byEdge[status.Edge.Name]++
	}
	return t.acked.Add(1)
}

func (t *tally) opened() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.devices++
	t.open++
	t.mostOpen = max(t.mostOpen, t.open)
}

func (t *tally) closed(status dunlin.Status) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open--
	t.reconnects += max(status.Connects-1, 0)
}

func (t *tally) print(out io.Writer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(out, "sent:        %d messages: %d over WebTransport, %d over WebSocket\n", t.acked.Load(), t.overWebTransport, t.overWebSocket)
	for _, edge := range slices.Sorted(maps.Keys(t.byEdge)) {
		fmt.Fprintf(out, "             %d through %s\n", t.byEdge[edge], edge)
	}
	fmt.Fprintf(out, "connections: %d, at most %d at once; %d reconnects\n", t.devices, t.mostOpen, t.reconnects)
}
