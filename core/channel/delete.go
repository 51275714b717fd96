package channel

import (
	"cmp"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Delete hides a message, with its files, reactions and pin. Nothing is destroyed.
type Delete struct {
	Caller `json:"-"`
	reads
	TS protocol.TS
}

func (d *Delete) decide(tx *Tx) (Result, error) {
	if err := tx.checkRead(d.Caller); err != nil {
		return Result{}, err
	}
	m, err := tx.findMessage(d.Caller, d.TS)
	if err != nil {
		return Result{}, err
	}
	if m.UserId != d.User && !d.Role.ManagesChannels() {
		if m.overlay.Deleted {
			return Result{}, NoMessage(d.TS)
		}
		return Result{}, protocol.Errorf(protocol.CodeForbidden, "only its sender, or the server or admin role, may delete a message")
	}
	if err := d.allowed(d.Settings.MembersCanDelete, "delete messages"); err != nil || m.overlay.Deleted {
		return tx.result(false), err
	}
	err = tx.deleteMessage(m, d.User)
	return tx.result(err == nil), err
}

func (tx *Tx) deleteMessage(m message, by string) error {
	var pins []uint64
	if m.overlay.PinnedBy != "" {
		pins = tx.pins()
	}
	unlist := tx.unlistMessage
	if !m.IsMessage() {
		unlist = tx.unlistReply
	}
	thread, err := unlist(m)
	if err != nil {
		return err
	}
	if m.overlay.PinnedBy != "" {
		tx.putPins(without(pins, m.Seq))
	}
	m.overlay = &store.Overlay{
		Deleted: true, DeletedBy: by, DeletedTs: int64(tx.Now), Thread: m.overlay.Thread, LastEdit: m.overlay.LastEdit, LastChange: m.overlay.LastChange,
	}
	tx.appendAbout(m, &store.Event{Type: store.EventType_MESSAGE_DELETED, UserId: by, Thread: thread})
	return nil
}

// unlistMessage takes a top-level message out of history and the badges, and returns its thread.
func (tx *Tx) unlistMessage(m message) (*store.Thread, error) {
	gap, last, was := tx.gapFor(m, m.overlay.Thread.GetCount() > 0), tx.Last, tx.current(m)
	if m.Seq == last.GetSeq() {
		last = tx.lastLive(tx.Marks, 0, m.Previous)
	}
	if err := tx.doneReading(); err != nil {
		return nil, err
	}
	gap.put(tx)
	tx.marks().Deleted, _ = withSeq(tx.Marks.GetDeleted(), m.Seq)
	tx.recountMentions(m.Seq, was, nil)
	if last != tx.Last {
		tx.putLast(last)
	}
	return m.overlay.Thread, nil
}

// unlistReply takes a reply out of its thread, and returns that, unless its root has expired.
func (tx *Tx) unlistReply(reply message) (*store.Thread, error) {
	gaps := []gapRow{tx.gapFor(reply, false)}
	var root message
	if tx.Marks.ExpiredIn(reply.ThreadSeq) == nil {
		root = tx.messageAt(reply.ThreadSeq)
	}
	thread := root.overlay.GetThread()
	if thread != nil {
		if thread.Count--; thread.LastSeq == reply.Seq {
			last := tx.lastLive(tx.Marks, reply.ThreadTs, reply.Previous)
			thread.LastSeq, thread.LastTs = last.GetSeq(), last.GetTs()
		}
		if i := replierPlace(thread, reply.UserId); i >= 0 {
			thread.Repliers[i].Replies--
		}
		thread.Repliers = slices.DeleteFunc(thread.Repliers, func(r *store.Replier) bool { return r.Replies == 0 || thread.Count == 0 })
		if !Listed(root.overlay) && root.Event != nil {
			gaps = append(gaps, tx.gapFor(root, false))
		}
	}
	if err := tx.doneReading(); err != nil {
		return nil, err
	}
	for _, gap := range gaps {
		gap.put(tx)
	}
	if thread != nil {
		tx.putOverlay(root)
	}
	return thread, nil
}

// gapRow is a row of gaps that is yet to be written.
type gapRow struct {
	key  store.RowKey
	gaps []*store.Gap
}

func (g gapRow) put(tx *Tx) { tx.putRow(g.key, store.Encode(&store.Gaps{Gaps: g.gaps})) }

func (tx *Tx) gapsAround(thread int64, seq uint64) gapRow {
	row, stored := gapRow{key: tx.ID.Gaps(thread).Numbered(seq >> store.GapBits)}, new(store.Gaps)
	if thread != 0 || tx.Marks.GetDeleted() != nil {
		tx.read(row.key, stored)
	}
	row.gaps = stored.Gaps
	return row
}

// gapFor returns m's row of gaps with m in it. A gap takes in the one before it, even
// from another row, so that [Tx.lastLive] need not walk through them all.
func (tx *Tx) gapFor(m message, stub bool) gapRow {
	number := cmp.Or(m.ReplyNumber, m.MessageCount)
	gap := &store.Gap{After: m.Previous, Through: m.Seq, AfterCount: number - 1, ThroughCount: number, Stub: stub}
	if before := store.GapHolding(tx.gapsAround(m.ThreadTs, m.Previous).gaps, m.Previous); before != nil && !before.Stub && !stub {
		gap.After, gap.AfterCount = before.After, before.AfterCount
	}
	row := tx.gapsAround(m.ThreadTs, m.Seq)
	row.gaps = store.JoinGaps(append(slices.DeleteFunc(row.gaps, func(g *store.Gap) bool { return g.Through == m.Seq }), gap))
	return row
}

// lastLive returns, as it now is, the last message at or before seq that is neither
// deleted nor expired, in a thread or for zero at the top level. seq is one of those.
func (tx *Tx) lastLive(marks *store.Marks, thread int64, seq uint64) *store.Event {
	var row gapRow
	for place := uint64(math.MaxUint64); seq > 0; {
		if period := marks.ExpiredIn(seq); period != nil {
			if thread != 0 {
				break
			}
			seq = period.PreviousMessage
			continue
		}
		if seq>>store.GapBits != place {
			row, place = tx.gapsAround(thread, seq), seq>>store.GapBits
		}
		gap := store.GapHolding(row.gaps, seq)
		if gap == nil {
			return tx.current(tx.messageAt(seq))
		}
		seq = gap.After
	}
	return nil
}

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(item T) bool { return item == unwanted })
}
