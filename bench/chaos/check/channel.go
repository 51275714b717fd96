package check

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// endless is a seq that no log reaches, and forever a time that no call does.
	endless uint64        = math.MaxUint64
	forever time.Duration = math.MaxInt64
)

// channel is all that the record says of one.
type channel struct {
	id     string
	writes []*history.Call // by when they ended
	// reached[i] is the highest seq that writes[:i+1] acknowledged.
	reached []uint64
	// condemned is the first call that could destroy any of it, or nil.
	condemned *history.Call
	// log is in order of seq, and empty if the export lacks the channel.
	log   []*event
	bySeq map[uint64]*event
	stays map[string][]stay
	// reads has two operations for each, to be placed among the events.
	reads []porcupine.Operation
}

// event is an entry of the final log.
type event struct {
	history.Item
	// It took effect between began and ended. earliest is began, or later if an event
	// before it began later.
	began, earliest, ended time.Duration
	// Of a message: its edits, and the seq of its deletion, which is endless if there is none.
	edits   []*event
	deleted uint64
}

// stay is the events with which a user came and went. left is nil if they never did.
type stay struct{ joined, left *event }

func (s stay) leftSeq() uint64 {
	if s.left == nil {
		return endless
	}
	return s.left.Seq
}

func channelsOf(calls []*history.Call) map[string]*channel {
	channels := map[string]*channel{}
	for _, call := range calls {
		if !call.Writes() && call.Op != history.Condemn && call.Op != history.Export {
			continue
		}
		ch := channels[call.Channel]
		if ch == nil {
			ch = &channel{id: call.Channel, bySeq: map[uint64]*event{}, stays: map[string][]stay{}}
			channels[call.Channel] = ch
		}
		switch call.Op {
		case history.Condemn:
			if ch.condemned == nil || call.Began < ch.condemned.Began {
				ch.condemned = call
			}
		case history.Export:
			for _, item := range call.Items {
				ch.append(&event{Item: item, began: forever, ended: forever, deleted: endless})
			}
		default:
			ch.writes = append(ch.writes, call)
		}
	}
	for _, ch := range channels {
		ch.numberWrites()
	}
	return channels
}

// numberWrites gives each acknowledged edit the seq that has its text, and fills reached.
func (ch *channel) numberWrites() {
	var highest uint64
	for i, call := range ch.writes {
		if message := ch.bySeq[call.Target]; call.Op == history.Edit && call.Outcome == history.OK && message != nil {
			if j := slices.IndexFunc(message.edits, func(e *event) bool { return e.Text == call.Text }); j >= 0 {
				ch.writes[i] = new(*call)
				ch.writes[i].Seq = message.edits[j].Seq
			}
		}
		highest = max(highest, ch.writes[i].Seq)
		ch.reached = append(ch.reached, highest)
	}
}

func (ch *channel) append(e *event) {
	ch.log, ch.bySeq[e.Seq] = append(ch.log, e), e
	switch target := ch.bySeq[e.Target]; {
	case e.Type == protocol.TypeMessageEdited && target != nil:
		target.edits = append(target.edits, e)
	case e.Type == protocol.TypeMessageDeleted && target != nil:
		target.deleted = min(target.deleted, e.Seq)
	}
	for _, user := range e.Members {
		if stays := ch.stays[user]; e.Type != protocol.TypeMemberRemoved {
			ch.stays[user] = append(stays, stay{joined: e})
		} else if len(stays) > 0 {
			stays[len(stays)-1].left = e
		}
	}
}

// lasts reports whether the channel's whole log is known: nothing in it was to be destroyed.
func (ch *channel) lasts() bool { return ch != nil && ch.condemned == nil && len(ch.log) > 0 }

// floor returns the highest seq that had been acknowledged before a moment.
func (ch *channel) floor(at time.Duration) uint64 {
	if n := sort.Search(len(ch.writes), func(i int) bool { return ch.writes[i].Ended >= at }); n > 0 {
		return ch.reached[n-1]
	}
	return 0
}

// between returns the events after one seq and before another.
func (ch *channel) between(after, before uint64) []*event {
	first := sort.Search(len(ch.log), func(i int) bool { return ch.log[i].Seq > after })
	end := sort.Search(len(ch.log), func(i int) bool { return ch.log[i].Seq >= before })
	return ch.log[first:max(first, end)]
}

// mayBeMember reports whether the caller could have been a member at some moment of a
// call, in a stay that lasted until seq.
func (ch *channel) mayBeMember(call *history.Call, seq uint64) bool {
	floor := ch.floor(call.Began)
	return slices.ContainsFunc(ch.stays[call.User], func(s stay) bool {
		return s.joined.earliest <= call.Ended && s.leftSeq() > floor && s.leftSeq() >= seq
	})
}

// mustBeMember reports whether the caller was a member for the whole of a call.
func (ch *channel) mustBeMember(call *history.Call) bool {
	floor := ch.floor(call.Began)
	return slices.ContainsFunc(ch.stays[call.User], func(s stay) bool {
		return s.joined.Seq <= floor && (s.left == nil || s.left.earliest > call.Ended)
	})
}

// mayBeDeleted reports whether a message could have been deleted by a moment.
func (ch *channel) mayBeDeleted(message *event, by time.Duration) bool {
	return message.deleted != endless && ch.bySeq[message.deleted].earliest <= by
}
