package check

import (
	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// change is what a write asks for, and what an event records. Each text is sent in one
// message or edit, so it tells them apart.
type change struct {
	op      history.Op
	text    string
	message uint64
}

func asked(call *history.Call) change {
	switch call.Op {
	case history.Send:
		return change{op: call.Op, text: call.Text}
	case history.Add, history.Remove:
		return change{op: call.Op, text: call.Member}
	default:
		return change{call.Op, call.Text, call.Target}
	}
}

func (e *event) change() change {
	switch {
	case e.Type == protocol.TypeChannelCreated:
		return change{op: history.Create}
	case e.Type == protocol.TypeMessage:
		return change{op: history.Send, text: e.Text}
	case e.Type == protocol.TypeMessageEdited:
		return change{history.Edit, e.Text, e.Target}
	case e.Type == protocol.TypeMessageDeleted:
		return change{op: history.Delete, message: e.Target}
	case e.Type == protocol.TypeMembersAdded && len(e.Members) == 1:
		return change{op: history.Add, text: e.Members[0]}
	case e.Type == protocol.TypeMemberRemoved && len(e.Members) == 1:
		return change{op: history.Remove, text: e.Members[0]}
	default:
		return change{}
	}
}

// checkAcks compares the answers to sends with each other, which needs no log.
func (c *checker) checkAcks(ch *channel) {
	byKey, bySeq := map[string]*history.Call{}, map[uint64]*history.Call{}
	for _, call := range ch.writes {
		if call.Op != history.Send || call.Outcome != history.OK {
			continue
		}
		if other := bySeq[call.Seq]; other != nil && other.Text != call.Text {
			c.blame(OneOrder, call, "seq %d of %s was acknowledged for both %q and %q", call.Seq, ch.id, other.Text, call.Text)
		}
		bySeq[call.Seq] = call
		first := byKey[call.Text]
		if first == nil {
			byKey[call.Text] = call
			continue
		}
		c.Counts[repeatedKeys]++
		if call.Seq != first.Seq || call.TS != first.TS {
			c.blame(Once, call, "the key %q gave seq %d of %s at %v, and now seq %d at %v", call.Text, first.Seq, ch.id, first.TS, call.Seq, call.TS)
		}
	}
}

// checkLog compares the final log with the writes, and dates each event by those that
// could have made it.
func (c *checker) checkLog(ch *channel) {
	writes := map[change][]*history.Call{}
	for _, call := range ch.writes {
		writes[asked(call)] = append(writes[asked(call)], call)
	}
	first, previous := map[change]*event{}, &event{}
	for _, e := range ch.log {
		if e.Seq != previous.Seq+1 || e.TS <= previous.TS {
			c.violate(OneOrder, "in %s, seq %d at %v follows seq %d at %v", ch.id, e.Seq, e.TS, previous.Seq, previous.TS)
		}
		made := e.change()
		if original := first[made]; original == nil {
			first[made] = e
		} else if made.op == history.Send || made.op == history.Edit {
			c.violate(Once, "%s has %q at both seq %d and seq %d", ch.id, e.Text, original.Seq, e.Seq)
		}
		if e.date(writes[made]); e.began == forever {
			c.violate(OneOrder, "%s has %+v, which no call could have made", ch.id, e.Item)
			e.began = 0
		}
		e.earliest, previous = max(e.began, previous.earliest), e
	}
	for _, call := range ch.writes {
		if call.Outcome == history.OK {
			c.checkKept(ch, call, first[asked(call)])
		}
	}
}

// date takes the calls that ask for what e records. Any of them could have made it,
// unless it was refused, or was answered with another seq.
func (e *event) date(calls []*history.Call) {
	for _, call := range calls {
		acked := call.Outcome == history.OK && call.Seq == e.Seq
		if acked || call.Outcome == history.Unknown {
			e.began = min(e.began, call.Began)
		}
		if acked {
			e.ended = min(e.ended, call.Ended)
		}
	}
}

// checkKept looks for an acknowledged write in the log. Any but a send may have found its
// work done already, and is then answered with the seq that the log had reached.
func (c *checker) checkKept(ch *channel, call *history.Call, first *event) {
	e := ch.bySeq[call.Seq]
	kept := e != nil
	switch {
	case !kept:
	case call.Op == history.Send:
		kept = e.change() == asked(call) && e.TS == call.TS && e.User == call.User
	case call.Op == history.Add || call.Op == history.Remove:
		kept = ch.hasMember(call.Member, call.Seq) == (call.Op == history.Add)
	default:
		kept = first != nil && first.Seq <= call.Seq
	}
	if !kept {
		c.blame(Durable, call, "%+v was acknowledged at seq %d of %s, and the log does not have it there", asked(call), call.Seq, ch.id)
		return
	}
	c.Counts[ackedWrites]++
}

func (ch *channel) hasMember(user string, seq uint64) bool {
	for _, s := range ch.stays[user] {
		if s.joined.Seq <= seq && seq < s.leftSeq() {
			return true
		}
	}
	return false
}
