// Package clustertest tests a cluster of real processes through faults, and holds the
// checker that judges what its clients saw. The tests need the cluster build tag.
package clustertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// maxReported is how many violations an error spells out.
const maxReported = 10

// Send is one message that a client tried to send. No two have the same text.
type Send struct {
	// Stream names a run of sends that the server must store in the order made.
	Stream              string
	User, Channel, Text string
	Began               time.Time
	// Acked is zero if no acknowledgement came. The message may then be stored or not,
	// and out of turn, but not twice.
	Acked time.Time
	Seq   uint64
	TS    protocol.TS
}

// Read is one answer about a channel's latest seq.
type Read struct {
	Route, Channel string
	Began          time.Time
	Seq            uint64
}

// Logs holds the events of each channel, from its first.
type Logs map[string][]protocol.Event

// CheckHistory reports each way in which history betrays what was acknowledged. Each
// stream's sends are in the order made.
func CheckHistory(history Logs, sends []Send) error {
	var found violations
	for _, channel := range slices.Sorted(maps.Keys(history)) {
		found.inLog(channel, history[channel], sends)
	}
	acked := acknowledged(sends)
	latest := map[[2]string]Send{}
	for _, send := range acked {
		found.inAck(send, history[send.Channel])
		stream := [2]string{send.Stream, send.Channel}
		if before := latest[stream]; send.Seq <= before.Seq {
			found.add("reordered: %q has seq %d, but %q was sent before it and has %d", send.Text, send.Seq, before.Text, before.Seq)
		}
		latest[stream] = send
	}
	acks := newAckIndex(acked)
	for _, send := range acked {
		if before := acks.highestBefore(send.Channel, send.Began); send.Seq <= before.Seq {
			found.add("reordered: %q has seq %d, but %q was acknowledged before it began and has %d", send.Text, send.Seq, before.Text, before.Seq)
		}
	}
	return found.err()
}

// CheckReads reports each read that missed a send acknowledged before it began.
func CheckReads(reads []Read, sends []Send) error {
	var found violations
	acks := newAckIndex(acknowledged(sends))
	for _, read := range reads {
		if before := acks.highestBefore(read.Channel, read.Began); read.Seq < before.Seq {
			found.add("stale: %s showed %s at seq %d, %v after seq %d was acknowledged",
				read.Route, read.Channel, read.Seq, read.Began.Sub(before.Acked), before.Seq)
		}
	}
	return found.err()
}

// CheckDevice reports where the events that a device got first differ from history, for
// each channel in device.
func CheckDevice(history, device Logs) error {
	var found violations
	for _, channel := range slices.Sorted(maps.Keys(device)) {
		got, want := device[channel], history[channel]
		same := 0
		for same < min(len(got), len(want)) && reflect.DeepEqual(got[same], want[same]) {
			same++
		}
		switch {
		case same < min(len(got), len(want)):
			found.add("differs: event %d of %s is %+v, and in history %+v", same+1, channel, got[same], want[same])
		case len(got) < len(want):
			found.add("missed: %s has %d events, and in history %d", channel, len(got), len(want))
		case len(got) > len(want):
			found.add("invented: %s has %d events, and in history only %d", channel, len(got), len(want))
		}
	}
	return found.err()
}

type violations []error

func (v *violations) add(format string, args ...any) { *v = append(*v, fmt.Errorf(format, args...)) }

func (v *violations) err() error {
	if extra := len(*v) - maxReported; extra > 0 {
		return errors.Join(errors.Join((*v)[:maxReported]...), fmt.Errorf("and %d more", extra))
	}
	return errors.Join(*v...)
}

func (v *violations) inLog(channel string, log []protocol.Event, sends []Send) {
	senders := map[string]string{}
	for _, send := range sends {
		if send.Channel == channel {
			senders[send.Text] = send.User
		}
	}
	stored := map[string]uint64{}
	var previous protocol.Event
	for _, event := range log {
		if event.Seq != previous.Seq+1 {
			v.add("gap: in %s, seq %d follows %d", channel, event.Seq, previous.Seq)
		}
		if event.TS <= previous.TS {
			v.add("clock: in %s, ts does not rise at seq %d", channel, event.Seq)
		}
		previous = event
		if event.Type != protocol.TypeMessage {
			continue
		}
		if first, doubled := stored[event.Text]; doubled {
			v.add("doubled: %q is at seq %d and %d of %s", event.Text, first, event.Seq, channel)
		}
		stored[event.Text] = event.Seq
		if sender, sent := senders[event.Text]; !sent || sender != event.UserID {
			v.add("invented: %s never sent %q, at seq %d of %s", event.UserID, event.Text, event.Seq, channel)
		}
	}
}

func (v *violations) inAck(send Send, log []protocol.Event) {
	i, stored := slices.BinarySearchFunc(log, send.Seq, func(event protocol.Event, seq uint64) int { return cmp.Compare(event.Seq, seq) })
	if !stored {
		v.add("lost: %q was acknowledged at seq %d of %s, which history lacks", send.Text, send.Seq, send.Channel)
	} else if log[i].Text != send.Text || log[i].TS != send.TS {
		v.add("lost: %q was acknowledged at seq %d, ts %v of %s, where history has %q, ts %v",
			send.Text, send.Seq, send.TS, send.Channel, log[i].Text, log[i].TS)
	}
}

func acknowledged(sends []Send) []Send {
	return slices.DeleteFunc(slices.Clone(sends), func(send Send) bool { return send.Acked.IsZero() })
}

// ackIndex holds, for each channel, the acknowledgements that raised its highest seq, by time.
type ackIndex map[string][]Send

func newAckIndex(acked []Send) ackIndex {
	index := ackIndex{}
	for _, send := range slices.SortedFunc(slices.Values(acked), func(a, b Send) int { return a.Acked.Compare(b.Acked) }) {
		if rises := index[send.Channel]; len(rises) == 0 || send.Seq > rises[len(rises)-1].Seq {
			index[send.Channel] = append(rises, send)
		}
	}
	return index
}

func (a ackIndex) highestBefore(channel string, moment time.Time) Send {
	i, _ := slices.BinarySearchFunc(a[channel], moment, func(send Send, moment time.Time) int { return send.Acked.Compare(moment) })
	if i == 0 {
		return Send{}
	}
	return a[channel][i-1]
}
