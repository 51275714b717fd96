package check

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// checkReads compares each answer with the final log.
func (c *checker) checkReads() {
	for _, call := range c.calls {
		ch := c.channels[call.Channel]
		switch call.Op {
		case history.Search, history.Frame:
			c.checkItems(call)
		case history.List:
			c.checkItems(call)
			c.checkList(call)
		case history.Events, history.Messages, history.Thread, history.Download:
			if ch.lasts() && c.checkAccess(ch, call) {
				c.checkItems(call)
				c.checkPage(ch, call)
			}
		}
	}
}

// checkAccess reports whether a read of one channel was answered.
func (c *checker) checkAccess(ch *channel, call *history.Call) bool {
	if call.Outcome != history.OK && call.Code != protocol.CodeNotAMember && call.Code != protocol.CodeNotFound {
		return false
	}
	if !ch.mayBeMember(call, 0) {
		c.countRemoved(ch, call)
		if call.Outcome == history.OK {
			c.blame(NoLeak, call, "it read %s from outside", ch.id)
		}
		return false
	}
	if call.Outcome == history.OK {
		return true
	}
	// A thread or a file goes with its message.
	message := ch.bySeq[call.Target]
	if call.Code == protocol.CodeNotFound && message != nil && ch.mayBeDeleted(message, call.Ended) {
		c.countDeleted(ch, call, message)
	} else if ch.mustBeMember(call) {
		c.blame(ReadYourWrites, call, "a member was refused %s at seq %d: %s", ch.id, call.Target, call.Error)
	}
	return false
}

func (c *checker) countRemoved(ch *channel, call *history.Call) {
	if stays := ch.stays[call.User]; len(stays) > 0 && stays[0].leftSeq() <= ch.floor(call.Began) {
		c.Counts[afterRemoval]++
	}
}

func (c *checker) countDeleted(ch *channel, call *history.Call, covered ...*event) {
	floor := ch.floor(call.Began)
	if slices.ContainsFunc(covered, func(e *event) bool { return e.deleted <= floor }) {
		c.Counts[afterDeletion]++
	}
}

func (c *checker) checkList(call *history.Call) {
	if call.Outcome != history.OK {
		return
	}
	for id, ch := range c.channels {
		switch head, listed := call.Heads[id]; {
		case !ch.lasts():
		case listed && !ch.mayBeMember(call, head):
			c.blame(NoLeak, call, "it lists %s at seq %d from outside", id, head)
		case listed:
			c.observe(ch, call, head, head)
		case !call.More && ch.mustBeMember(call):
			c.blame(ReadYourWrites, call, "it lacks %s", id)
		case !ch.mayBeMember(call, 0):
			c.countRemoved(ch, call)
		}
	}
}

func (c *checker) checkItems(call *history.Call) {
	for _, item := range call.Items {
		if ch := c.channels[item.Channel]; ch.lasts() {
			c.checkItem(ch, call, item)
		}
	}
}

// checkItem checks one event or message, however it came.
func (c *checker) checkItem(ch *channel, call *history.Call, item history.Item) {
	e := ch.bySeq[item.Seq]
	if e == nil || e.TS != item.TS || item.Type != protocol.TypeStub && (item.Type != e.Type || item.Target != e.Target) {
		c.blame(OneOrder, call, "it has %+v, which the log does not have at that seq", item)
		return
	}
	ownRemoval := e.Type == protocol.TypeMemberRemoved && slices.Contains(e.Members, call.User)
	if !ownRemoval && !ch.mayBeMember(call, item.Seq) {
		c.blame(NoLeak, call, "it has seq %d of %s from outside", item.Seq, ch.id)
	}
	message := e
	if e.Type == protocol.TypeMessageEdited {
		message = ch.bySeq[e.Target]
	}
	switch {
	case message == nil || message.Type != protocol.TypeMessage:
	case item.Text != "":
		c.checkText(ch, call, item, message)
	case e == message && !ch.mayBeDeleted(message, call.Ended):
		c.blame(OneHistory, call, "seq %d of %s has lost its text", item.Seq, ch.id)
	}
}

// checkText allows any revision that was still the message's when the call began, or became so.
func (c *checker) checkText(ch *channel, call *history.Call, item history.Item, message *event) {
	revisions := append([]*event{message}, message.edits...)
	i := slices.IndexFunc(revisions, func(e *event) bool { return e.Text == item.Text })
	switch floor := ch.floor(call.Began); {
	case i < 0 || item.User != message.User || item.Type == protocol.TypeMessage && item.Thread != message.Thread:
		c.blame(OneHistory, call, "it has %+v, and the log has %+v", item, message.Item)
	case message.deleted <= floor:
		c.blame(NoLeak, call, "it has %q, which seq %d of %s deleted, after seq %d was acknowledged", item.Text, message.deleted, ch.id, floor)
	case call.Op != history.Download && i+1 < len(revisions) && revisions[i+1].Seq <= floor:
		c.blame(ReadYourWrites, call, "it has %q, which seq %d of %s replaced, after seq %d was acknowledged", item.Text, revisions[i+1].Seq, ch.id, floor)
	}
}

// checkPage checks that a page is in order and leaves nothing out, and notes what it
// shows of the log's end.
func (c *checker) checkPage(ch *channel, call *history.Call) {
	seqs := make([]uint64, len(call.Items))
	for i, item := range call.Items {
		seqs[i] = item.Seq
	}
	switch call.Op {
	case history.Events:
		c.checkEventPage(ch, call, seqs)
	case history.Messages:
		slices.Reverse(seqs)
		after := uint64(0)
		if call.More && len(seqs) > 0 {
			after = seqs[0] - 1
		}
		c.checkMessages(ch, call, seqs, 0, after, cmp.Or(call.Target, endless))
	case history.Thread:
		before := endless
		if call.More && len(seqs) > 0 {
			before = seqs[len(seqs)-1] + 1
		}
		if root := ch.bySeq[call.Target]; root != nil {
			c.checkMessages(ch, call, seqs, root.TS, root.Seq, before)
		}
	}
}

func (c *checker) checkEventPage(ch *channel, call *history.Call, seqs []uint64) {
	last := call.Target
	for _, seq := range seqs {
		if last++; seq != last {
			c.blame(OneOrder, call, "it has seq %d of %s where seq %d belongs", seq, ch.id, last)
			return
		}
	}
	c.countDeleted(ch, call, ch.between(call.Target, last+1)...)
	switch {
	case call.More:
	case len(seqs) == 0:
		c.observe(ch, call, 0, last)
	default:
		c.observe(ch, call, last, last)
	}
}

// checkMessages takes a page, oldest first, that should have a thread's messages between
// two seqs. The first that it lacks for no reason must have come after the read.
func (c *checker) checkMessages(ch *channel, call *history.Call, seqs []uint64, thread protocol.TS, after, before uint64) {
	var covered []*event
	least, most, rest := uint64(0), endless, seqs
	for _, e := range ch.between(after, before) {
		if e.Type != protocol.TypeMessage || e.Thread != thread {
			continue
		}
		if covered = append(covered, e); len(rest) > 0 && rest[0] == e.Seq {
			least, rest = e.Seq, rest[1:]
		} else if !ch.mayBeDeleted(e, call.Ended) {
			most = e.Seq - 1
			break
		}
	}
	if len(rest) > 0 {
		c.blame(OneHistory, call, "the page %v of %s skips a message, or has one out of place, before seq %d", seqs, ch.id, rest[0])
		return
	}
	c.countDeleted(ch, call, covered...)
	c.observe(ch, call, least, most)
}
