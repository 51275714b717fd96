package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
)

// searchTime bounds Porcupine's work on one channel. A history that is linearizable
// takes it seconds.
const searchTime = 2 * time.Minute

// The operations on a channel, whose state is its last seq.
type (
	// appends is an event, with its seq.
	appends uint64
	// A read found some seq within bounds at some moment. Seqs rise one at a time, so that
	// is the same as atMost when it began and atLeast when it ended. Put so, the reads that
	// pile up in a stall do not overlap, and Porcupine need not try every order of them.
	atMost  uint64
	atLeast uint64
)

var logModel = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		head := state.(uint64)
		switch seq := input.(type) {
		case atMost:
			return head <= uint64(seq), head
		case atLeast:
			return head >= uint64(seq), head
		default:
			return input == appends(head+1), head + 1
		}
	},
}

func operation(input any, began, ended time.Duration) porcupine.Operation {
	return porcupine.Operation{Input: input, Call: int64(began), Return: int64(ended)}
}

// checkLinearizable asks first whether the events fit one order that keeps to real time,
// and then whether the reads fit into it.
func (c *checker) checkLinearizable() {
	for _, id := range slices.Sorted(maps.Keys(c.channels)) {
		ch := c.channels[id]
		if !ch.lasts() {
			continue
		}
		var operations []porcupine.Operation
		for _, e := range ch.log {
			operations = append(operations, operation(appends(e.Seq), e.began, e.ended))
		}
		if !c.linearizable(OneOrder, "the events of "+id, operations) {
			continue
		}
		c.Counts[orderedEvents] += len(ch.log)
		if c.linearizable(ReadYourWrites, "the reads of "+id, append(operations, ch.reads...)) {
			c.Counts[orderedReads] += len(ch.reads) / 2
		}
	}
}

func (c *checker) linearizable(g Guarantee, what string, operations []porcupine.Operation) bool {
	result := porcupine.CheckOperationsTimeout(logModel, operations, searchTime)
	if result == porcupine.Illegal {
		c.violate(g, "%s are not linearizable", what)
	}
	if result == porcupine.Unknown {
		c.Failures = append(c.Failures, fmt.Sprintf("Porcupine could not decide on %s in %v", what, searchTime))
	}
	return result == porcupine.Ok
}

// observe leaves for Porcupine a read that found the last seq to be from least to most. One
// that is plainly stale is named here, since Porcupine only says that there is no order.
func (c *checker) observe(ch *channel, call *history.Call, least, most uint64) {
	if floor := ch.floor(call.Began); most < floor {
		c.blame(ReadYourWrites, call, "it shows %s no later than seq %d, after seq %d was acknowledged", ch.id, most, floor)
	}
	ch.reads = append(ch.reads, operation(atMost(most), call.Began, call.Began), operation(atLeast(least), call.Ended, call.Ended))
}
