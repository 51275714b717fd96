//go:build cluster

package clustertest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// ledger records what a test's clients sent and read.
type ledger struct {
	mu    sync.Mutex // guards the fields below
	sends []Send
	reads []Read
}

// begin records a send that is about to be made. It returns its number and request.
func (l *ledger) begin(stream, user, channel string) (int, protocol.SendRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	number := len(l.sends)
	text := fmt.Sprintf("%s #%d", stream, number)
	l.sends = append(l.sends, Send{Stream: stream, User: user, Channel: channel, Text: text, Began: time.Now()})
	return number, protocol.SendRequest{ChannelID: channel, Text: text}
}

func (l *ledger) ack(number int, seq uint64, ts protocol.TS) {
	l.mu.Lock()
	defer l.mu.Unlock()
	send := &l.sends[number]
	send.Acked, send.Seq, send.TS = time.Now(), seq, ts
}

func (l *ledger) read(read Read) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reads = append(l.reads, read)
}

func (l *ledger) snapshot() ([]Send, []Read) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sends), slices.Clone(l.reads)
}

// ackedSince returns the sends that began after a moment and are acknowledged.
func (l *ledger) ackedSince(moment time.Time) []Send {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, _ := slices.BinarySearchFunc(l.sends, moment, func(send Send, moment time.Time) int { return send.Began.Compare(moment) })
	return acknowledged(l.sends[first:])
}

// received is what one device was handed, in the order that it came.
type received struct {
	mu   sync.Mutex // guards logs
	logs Logs
}

func newReceived(channels []string) *received {
	r := &received{logs: Logs{}}
	for _, channel := range channels {
		r.logs[channel] = nil
	}
	return r
}

func (r *received) add(event protocol.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logs[event.ChannelID] = append(r.logs[event.ChannelID], event)
}

// cursors returns how many events each channel has had.
func (r *received) cursors() map[string]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	cursors := map[string]uint64{}
	for channel, log := range r.logs {
		cursors[channel] = uint64(len(log))
	}
	return cursors
}

func (r *received) check(history Logs) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return CheckDevice(history, r.logs)
}
