package channel

import (
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// message is a top-level message or a reply, with a copy of its overlay that may be changed.
type message struct {
	*store.Event
	overlay *store.Overlay
}

// NoMessage returns the error for a message that does not exist or cannot be seen.
func NoMessage(ts protocol.TS) error {
	return protocol.Errorf(protocol.CodeNotFound, "there is no message with ts %s in this channel", ts)
}

// messageAt returns the message at seq, which has not expired.
func (tx *Tx) messageAt(seq uint64) message {
	m := message{tx.event(seq), new(store.Overlay)}
	if seq <= tx.Head.OverlaidThrough {
		tx.read(tx.ID.Overlay(seq), m.overlay)
	}
	return m
}

// findMessage returns a message that the caller, who may read the channel, can see or
// could until it was deleted.
func (tx *Tx) findMessage(c Caller, ts protocol.TS) (message, error) {
	seq := tx.seqAt(int64(ts))
	if seq <= hiddenThrough(c, tx.Members[c.User]) || tx.Marks.ExpiredIn(seq) != nil {
		return message{}, NoMessage(ts)
	}
	m, period := tx.messageAt(seq), tx.Marks.PeriodOf(seq)
	if !m.IsPost() || m.Ts != int64(ts) || m.Ts <= tx.cutoff(tx.Now) || (period != nil && m.Ts+period.Lifetime <= int64(tx.Now)) {
		return message{}, NoMessage(ts)
	}
	return m, nil
}

// findToChange returns a message that is not deleted, for a caller who may write.
func (tx *Tx) findToChange(c Caller, ts protocol.TS) (message, error) {
	if err := tx.checkWrite(c, c.User); err != nil {
		return message{}, err
	}
	m, err := tx.findMessage(c, ts)
	if err == nil && m.overlay.Deleted {
		err = NoMessage(ts)
	}
	return m, err
}

// appendAbout adds an event that changed m's overlay, and stores that.
func (tx *Tx) appendAbout(m message, event *store.Event) {
	event.TargetSeq, event.TargetTs, event.ThreadSeq, event.ThreadTs = m.Seq, m.Ts, m.ThreadSeq, m.ThreadTs
	if event.Type != store.EventType_MESSAGE_EDITED {
		event.Previous, m.overlay.LastChange = m.overlay.LastChange, tx.Head.Seq+1
	}
	tx.append(event)
	tx.putOverlay(m)
	if tx.Info.Temporary {
		marks := tx.marks()
		if marks.ChangesThrough == 0 || m.Seq < marks.ChangedFrom {
			marks.ChangedFrom = m.Seq
		}
		marks.ChangesThrough = event.Seq
	}
}

func (tx *Tx) putOverlay(m message) {
	tx.putRow(tx.ID.Overlay(m.Seq), store.Encode(m.overlay))
	tx.Head.OverlaidThrough = max(tx.Head.OverlaidThrough, m.Seq)
}

// current reads the content that a message now has.
func (tx *Tx) current(m message) *store.Event {
	overlay := &store.Overlay{Deleted: m.overlay.Deleted}
	if edit := new(store.Event); m.overlay.Edited && m.Event != nil && tx.read(tx.ID.Edit(m.Seq), edit) {
		overlay.Edit = edit
	}
	return Current(m.Event, overlay)
}

// Current returns a message with the content that it now has: none, if it is deleted.
func Current(posted *store.Event, overlay *store.Overlay) *store.Event {
	edit := overlay.GetEdit()
	if posted == nil {
		return nil
	}
	if overlay.GetDeleted() {
		return &store.Event{Seq: posted.Seq, Ts: posted.Ts, Type: posted.Type, ExpiresTs: posted.ExpiresTs, Imported: posted.Imported}
	}
	if edit == nil {
		return posted
	}
	now := posted.CloneVT()
	now.Text, now.Blocks, now.Metadata, now.EditedTs = edit.Text, edit.Blocks, edit.Metadata, edit.Ts
	now.UserIds, now.MentionsEveryone = edit.UserIds, edit.MentionsEveryone
	return now
}

// Listed reports whether a message with this overlay is in history: it is not deleted,
// or stays for the sake of its replies.
func Listed(overlay *store.Overlay) bool {
	return !overlay.GetDeleted() || overlay.Thread.GetCount() > 0
}

func rawBlocks(blocks []protocol.RawJSON) (raw [][]byte) {
	for _, block := range blocks {
		raw = append(raw, block)
	}
	return raw
}
