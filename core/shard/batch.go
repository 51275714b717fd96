package shard

import (
	"errors"
	"log/slog"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// batchBytes ends a batch: the command that passes it is the last.
	batchBytes = 256 << 10
	// A batch of crowdedBatch requests or more is followed by a pause for each of them.
	crowdedBatch, gatherPerRequest = 4, time.Millisecond
	// retryDelay is the pause before a write to the store is tried again.
	retryDelay = 100 * time.Millisecond
)

// batch is one commit, or one check of the fence, and all that waits for it.
type batch struct {
	// Fixed once in flight, and read by the committer.
	position uint64
	commit   *store.Commit
	// mayHaveLanded is the committer's until it reports.
	mayHaveLanded bool

	bytes int
	// changed has the channels that have something to announce, even if nothing to commit.
	changed []changed
	replies []reply
	peeks   []*peek
	tenants map[string]*tenant // those that it changes
	tick    int                // when it was decided
	// arrivals has its new messages, for the meter.
	arrivals tally
	traced   []tracedRequest
	// overdue is why its requests were refused without waiting for the outcome.
	overdue error
}

func (b *batch) writes() bool { return len(b.commit.Changes)+len(b.commit.Rows) > 0 }

type changed struct {
	ch *resident
	tx *channel.Tx
}

type reply struct {
	request *Request // nil once answered
	result  channel.Result
	err     error
}

func (s *shard) answer(r *reply) {
	if r.request != nil {
		s.inbox.answered(r.request)
		r.request.Replier.Reply(&s.out, r.result, r.err)
		r.request = nil
	}
}

func (s *shard) newBatch() *batch {
	return &batch{
		position: s.position + 1,
		commit:   &store.Commit{Version: store.FormatVersion, Writer: s.writer, Time: s.now()},
		tick:     s.ticks,
	}
}

// startBatch decides what is waiting, and hands the outcome to the committer.
func (s *shard) startBatch() {
	s.meter.batchStarts()
	// While history is far behind, senders wait; the projector's report wakes the loop.
	deciding := len(s.runnable) > 0 && !s.projector.farBehind()
	if !deciding && len(s.peeks) == 0 {
		return
	}
	b := s.newBatch()
	b.peeks, s.peeks = s.peeks, nil
	for _, p := range b.peeks {
		if p.adoption != nil {
			s.adopt(b, p.adoption)
		}
	}
	if deciding {
		s.decideRunnable(b)
	}
	s.journalUsage(b)
	if len(b.changed)+len(b.replies)+len(b.peeks) > 0 {
		s.inFlight = b
		s.toCommit <- b
	}
}

func (s *shard) decideRunnable(b *batch) {
	if err := s.Store.Writable(); err != nil {
		s.refuseWaiting(Refusal(err), s.ticks)
	}
	now := protocol.TSOf(s.Now())
	// A channel that is left with requests goes to the back, and has no second turn.
	turns := 0
	for total := len(s.runnable); turns < total && b.bytes < batchBytes; turns++ {
		ch := s.runnable[turns]
		ch.queued = false
		s.decide(b, ch, now)
		s.schedule(ch)
		if ch.Info == nil {
			s.evict(ch) // or requests for made-up ids would fill memory
		}
	}
	kept := copy(s.runnable, s.runnable[turns:])
	clear(s.runnable[kept:])
	s.runnable = s.runnable[:kept]
}

// decide takes a channel's requests in order, until one must wait.
func (s *shard) decide(b *batch, ch *resident, now protocol.TS) {
	tx := &channel.Tx{State: &ch.State, Now: now, Policy: s.tenants[ch.ID.Workspace].getPolicy(), Shard: s.number, Busy: s.Load.Sheds(overload.GroupReceipts)}
	answered := len(b.replies)
	day := store.DayOf(b.commit.Time)
	for len(ch.waiting) > 0 && b.bytes+tx.Bytes < batchBytes && ch.held == nil {
		request := ch.waiting[0]
		// An indexed change commits apart, so each event has one set of readers.
		indexed := request.Command.Indexed()
		if indexed && (tx.Change != nil || tx.Notices != nil) {
			break
		}
		found, known := ch.keys.resolve(request, day)
		if !known {
			s.lookUpKeys(ch, day)
			break
		}
		var outcome reply
		if outcome.result, outcome.err = tx.Run(request.Command, found); errors.Is(outcome.err, channel.ErrNeedsFacts) {
			s.lookUpFacts(ch, tx)
			break
		}
		outcome.request = ch.pop()
		if s.Telemetry.Traces() {
			b.noteTrace(ch, request)
		}
		if outcome.result.Changed && found.Original == nil && request.key != (store.KeyDigest{}) {
			ch.keys.add(request.key, day, outcome.result)
		}
		if _, posts := request.Command.(*channel.Post); posts && outcome.result.Changed && found.Original == nil {
			b.arrivals.add(request.arrival)
		}
		if indexed && tx.Change != nil {
			ch.held, s.blocked[ch] = &heldChange{tx, outcome}, struct{}{}
			s.held++
		} else {
			b.replies = append(b.replies, outcome)
		}
	}
	if len(ch.waiting) == 0 {
		ch.keys.lookedUp = nil
	}
	if tx.Change != nil || tx.Notices != nil {
		b.changed = append(b.changed, changed{ch, tx})
	}
	if tx.Change != nil {
		ch.dirty = true
		b.bytes += tx.Bytes
		s.countUsage(b, tx, now)
		b.commit.Changes = append(b.commit.Changes, tx.Change)
	} else if len(b.replies) > answered {
		s.trimFacts(ch)
	}
}

// commitBatches writes each batch to the journal. An error does not mean that the
// row was not written, so it resends the same bytes until it has an answer.
func (s *shard) commitBatches() {
	for b := range s.toCommit {
		var record []byte
		var err error
		write := func() error { return s.Store.CheckFence(s.ctx, s.number, b.position-1) }
		if b.writes() {
			record, err = b.commit.MarshalVT()
			write = func() error {
				err := s.Store.Append(s.ctx, s.number, b.position, record)
				b.mayHaveLanded = b.mayHaveLanded || !errors.Is(err, store.ErrConflict)
				return err
			}
		}
		began := s.metrics.seconds.Start()
		if err == nil {
			err = persist(s.Logger, s.stop, "commit", write)
		}
		if err == nil && record != nil {
			s.metrics.wrote(b, len(record), began)
		}
		s.committed <- err
	}
}

// finish acts on the outcome of the batch in flight.
func (s *shard) finish(err error) {
	b := s.inFlight
	s.inFlight = nil
	s.traceCommit(b, err)
	if err != nil {
		s.abandon(b, err)
		return
	}
	for workspace, t := range b.tenants {
		s.settled.Store(workspace, t)
	}
	s.metrics.committed(s.meter.committed(b.arrivals))
	s.answerAll(b, nil)
	if len(b.changed) > 0 || b.writes() {
		s.publish(b)
	}
	s.answerPeeks(b.peeks, true)
	if shared := len(b.replies); s.Gather > 0 && shared >= crowdedBatch && b.bytes < batchBytes {
		s.gathering = time.After(min(time.Duration(shared)*gatherPerRequest, s.Gather))
	}
}

// abandon halts a shard whose memory is now ahead of its journal.
func (s *shard) abandon(b *batch, err error) {
	s.Logger.Warn("giving up the shard", "reason", err)
	s.halt()
	s.unknown = b.mayHaveLanded
	s.answerAll(b, ErrNotOwner)
	refusePeeks(b.peeks, ErrNotOwner)
	for _, c := range b.changed {
		if c.ch.held != nil {
			s.held--
		}
	}
}

// publish fans out a batch that is committed, or has passed the fence, and has it projected.
func (s *shard) publish(b *batch) {
	urgent := false
	if b.writes() {
		s.position = b.position
	}
	for _, c := range b.changed {
		if change := c.tx.Change; change != nil {
			c.ch.dirty, c.ch.unprojected = false, b.position
			c.ch.Tail, c.ch.rows = append(c.ch.Tail, change.Events...), append(c.ch.rows, change.Rows...)
			urgent = urgent || c.ch.held != nil
			s.trimFacts(c.ch)
			s.due.note(c.ch.ID, change.Marks)
		}
	}
	// Acks and small channels go first: finding a crowd's sessions takes time.
	s.announce(b, false)
	s.out.Flush()
	s.announce(b, true)
	if s.position == b.position {
		s.projector.add(b, urgent)
	}
}

func (s *shard) announce(b *batch, crowds bool) {
	for _, c := range b.changed {
		if c.ch.held == nil && crowds == (len(c.ch.Members) > protocol.MaxGroupMembers) {
			s.out.Traces = b.tracesOf(c.ch)
			s.out.Announce(s.Directory, &c.ch.audience, c.tx)
		}
	}
	s.out.Traces = nil
}

// answerAll gives each of a batch's requests its outcome, or else refusal.
func (s *shard) answerAll(b *batch, refusal error) {
	for i := range b.replies {
		if refusal != nil {
			b.replies[i].err = refusal
		}
		s.answer(&b.replies[i])
	}
}

// giveUp stops a batch's requests waiting. The commit goes on, and if it lands its
// events are announced as usual, and a retry finds its idempotency key.
func (s *shard) giveUp(b *batch, reason error) {
	b.overdue = reason
	s.answerAll(b, reason)
	b.peeks = s.answerPeeks(b.peeks, false)
}

// persist calls write until it works, loses the journal to another writer, or stop
// is closed.
func persist(logger *slog.Logger, stop <-chan struct{}, what string, write func() error) error {
	for attempt := 0; ; attempt++ {
		err := write()
		if err == nil || errors.Is(err, store.ErrConflict) {
			return err
		}
		if attempt == 0 {
			logger.Error("a write to storage failed; trying until it works", "write", what, "error", err)
		}
		select {
		case <-time.After(retryDelay):
		case <-stop:
			return err
		}
	}
}
