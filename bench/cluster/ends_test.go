package main

import (
	"fmt"
	"testing"
)

func TestAReceiverCatchesWhatGoesWrong(t *testing.T) {
	type event struct{ n, seq uint64 }
	for _, tt := range []struct {
		name     string
		events   []event
		received uint64
		fails    bool
	}{
		{"in order", []event{{1, 6}, {2, 7}}, 2, false},
		{"a repeated frame is allowed", []event{{1, 6}, {1, 6}, {2, 7}}, 2, false},
		{"a gap holds the count", []event{{1, 6}, {3, 8}}, 1, false},
		{"a lost message", []event{{1, 6}, {3, 7}}, 1, true},
		{"a doubled message", []event{{1, 6}, {1, 7}}, 1, true},
		{"a reordered message", []event{{2, 6}}, 0, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := newReceiver(new(load), &pair{start: 5}, nil)
			var err error
			for _, e := range tt.events {
				err = r.take(fmt.Appendf(nil, `{"type":"message","seq":%d,"text":"%s"}`, e.seq, appendText(nil, e.n, 0)))
			}
			if got := r.received.Load(); got != tt.received || (err != nil) != tt.fails {
				t.Errorf("received %d, %v", got, err)
			}
		})
	}
}

func TestATextCarriesItsNumberAndTime(t *testing.T) {
	text := appendText(nil, 12, 3456)
	if n, due := parseText(text); n != 12 || due != 3456 || len(text) != textBytes {
		t.Errorf("%q was read as %d and %d", text, n, due)
	}
}
