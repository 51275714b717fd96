// Package order checks that a server loses, doubles and reorders nothing, at a cost of
// a few comparisons a delivery.
//
// Every server numbers a group's messages. If a message has the same seq wherever it is
// seen, and each user's seqs rise, then all members see one order and none sees a message
// twice. A count for each user then shows that nothing is missing.
package order

import (
	"errors"
	"fmt"
	"iter"
	"time"
)

// ErrBroken is in every error that this package returns.
var ErrBroken = errors.New("a guarantee was broken")

// Rules say what a server promises.
type Rules struct {
	// Echo is set if a sender gets its own messages.
	Echo bool
	// Consecutive is set if each seq that a user gets is one more than the last.
	Consecutive bool
}

// ID numbers all messages in the order sent.
type ID uint32

type message struct {
	due           time.Duration
	seq           uint64 // zero until it is seen
	sender, group int32
}

type user struct {
	last  uint64
	group int32
	has   int32 // counts its own messages too, where those are not echoed
}

// Ledger records what was sent and what arrived. Each user is in one group.
type Ledger struct {
	rules    Rules
	sizes    []int
	sent     []int32 // by group
	users    []user
	messages []message
	owed     int
}

// NewLedger returns a ledger for groups of these sizes. Users are numbered group by group.
// Room is set aside for the expected messages, so that a run does not pause to copy them.
func NewLedger(rules Rules, sizes []int, expectedMessages int) *Ledger {
	l := &Ledger{rules: rules, sizes: sizes, sent: make([]int32, len(sizes)), messages: make([]message, 0, expectedMessages)}
	for group, size := range sizes {
		for range size {
			l.users = append(l.users, user{group: int32(group)})
		}
	}
	return l
}

// Send records a message to the sender's group, whose latency counts from due.
func (l *Ledger) Send(sender int, due time.Duration) ID {
	from := &l.users[sender]
	l.sent[from.group]++
	l.owed += l.sizes[from.group]
	if !l.rules.Echo {
		from.has++
		l.owed--
	}
	l.messages = append(l.messages, message{due: due, sender: int32(sender), group: from.group})
	return ID(len(l.messages) - 1)
}

// Ack records the seq that an ack gave, or zero if it gave none, and returns when the message was due.
func (l *Ledger) Ack(id ID, seq uint64) (due time.Duration, err error) {
	if seq != 0 {
		err = l.place(id, seq)
	}
	return l.messages[id].due, err
}

// Deliver records that a user got a message, and returns when that was due.
func (l *Ledger) Deliver(receiver int, id ID, seq uint64) (due time.Duration, _ error) {
	to := &l.users[receiver]
	if int(id) >= len(l.messages) || l.messages[id].group != to.group || !l.rules.Echo && int(l.messages[id].sender) == receiver {
		return 0, broken("user %d got message %d, which was not for it", receiver, id)
	}
	m := &l.messages[id]
	if m.seq != seq {
		if err := l.place(id, seq); err != nil {
			return 0, err
		}
	}
	switch {
	case seq <= to.last:
		return 0, broken("doubled or reordered: user %d got seq %d after %d", receiver, seq, to.last)
	case l.rules.Consecutive && to.last != 0 && seq != to.last+1:
		return 0, broken("lost or reordered: user %d got seq %d after %d", receiver, seq, to.last)
	}
	to.last = seq
	to.has++
	l.owed--
	return m.due, nil
}

func (l *Ledger) place(id ID, seq uint64) error {
	m := &l.messages[id]
	if m.seq != 0 && m.seq != seq {
		return broken("doubled or reordered: message %d was seen as seq %d and as %d", id, m.seq, seq)
	}
	m.seq = seq
	return nil
}

// Owed returns the deliveries that have yet to arrive.
func (l *Ledger) Owed() int { return l.owed }

// Cursor returns the last seq that a user got, or zero.
func (l *Ledger) Cursor(receiver int) uint64 { return l.users[receiver].last }

// CheckHasAll fails unless a user has all that was sent to its group.
func (l *Ledger) CheckHasAll(receiver int) error {
	if to := l.users[receiver]; to.has != l.sent[to.group] {
		return broken("lost: user %d has %d of its group's %d messages", receiver, to.has, l.sent[to.group])
	}
	return nil
}

// CheckComplete fails unless every user has all.
func (l *Ledger) CheckComplete() error {
	for receiver := range l.users {
		if err := l.CheckHasAll(receiver); err != nil {
			return err
		}
	}
	return nil
}

// CheckSenders fails unless each sender's messages, as far as they were seen, are in the order sent.
func (l *Ledger) CheckSenders() error {
	last := make([]uint64, len(l.users))
	for _, m := range l.messages {
		if m.seq == 0 {
			continue
		}
		if m.seq <= last[m.sender] {
			return broken("reordered: user %d sent seq %d after seq %d", m.sender, m.seq, last[m.sender])
		}
		last[m.sender] = m.seq
	}
	return nil
}

// Messages yields what was sent to a group, with each message's seq.
func (l *Ledger) Messages(group int) iter.Seq2[ID, uint64] {
	return func(yield func(ID, uint64) bool) {
		for id, m := range l.messages {
			if int(m.group) == group && !yield(ID(id), m.seq) {
				return
			}
		}
	}
}

func broken(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, args...))
}
