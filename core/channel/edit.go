package channel

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Edit replaces a message's content. The earlier revisions stay in the log, unseen.
type Edit struct {
	Caller `json:"-"`
	reads
	TS      protocol.TS
	Request protocol.EditRequest
	// Basis, if set, is the edited_ts of the content from which the request was made whole.
	Basis *int64 `json:",omitzero"`
}

// CheckEditor returns nil if the caller may edit a message by this author and actor.
func (c Caller) CheckEditor(author, actor string) error {
	if author != c.User && (actor != c.User || !c.Role.ManagesChannels()) {
		return protocol.Errorf(protocol.CodeForbidden, "only its sender may edit a message")
	}
	return c.allowed(c.Settings.MembersCanEdit, "edit messages")
}

func (e *Edit) decide(tx *Tx) (Result, error) {
	m, err := e.find(tx)
	if err != nil {
		return Result{}, err
	}
	was := tx.current(m)
	if err := cmp.Or(e.CheckEditor(m.UserId, m.ActorId), tx.checkSamePeriod(m, "edited"), tx.doneReading()); err != nil {
		return Result{}, err
	}
	if e.Basis != nil && *e.Basis != was.EditedTs {
		return Result{}, protocol.Errorf(protocol.CodeOutOfOrder, "the message was edited while this edit was being checked")
	}
	edit := &store.Event{Type: store.EventType_MESSAGE_EDITED, UserId: e.User, Text: *cmp.Or(e.Request.Text, &was.Text), Blocks: was.Blocks, Metadata: was.Metadata}
	if e.Request.Blocks != nil {
		edit.Blocks = rawBlocks(*e.Request.Blocks)
	}
	if e.Request.Metadata != nil {
		edit.Metadata = unlessNull(e.Request.Metadata)
	}
	if edit.Text == "" && len(edit.Blocks) == 0 && len(m.Files) == 0 {
		return Result{}, protocol.EmptyMessage()
	}
	if edit.Text == was.Text && slices.EqualFunc(edit.Blocks, was.Blocks, bytes.Equal) && bytes.Equal(edit.Metadata, was.Metadata) {
		return tx.result(false), nil
	}
	tx.findMentions(e.Caller, edit, m.UserId)
	tx.appendEdit(m, was, edit)
	return tx.result(true), nil
}

// appendEdit replaces was, the content that m has.
func (tx *Tx) appendEdit(m message, was, edit *store.Event) {
	edit.Previous, m.overlay.LastEdit, m.overlay.Edited = m.overlay.LastEdit, tx.Head.Seq+1, true
	tx.appendAbout(m, edit)
	tx.putRow(tx.ID.Edit(m.Seq), store.Encode(edit))
	if m.IsMessage() {
		tx.recountMentions(m.Seq, was, edit)
	}
	if m.Seq == tx.Last.GetSeq() {
		tx.putLast(Current(m.Event, &store.Overlay{Edit: edit}))
	}
}

// find lets a backend edit what it posted as a member, in a DM too.
func (e *Edit) find(tx *Tx) (message, error) {
	c := e.Caller
	if pair := tx.Info.GetPair(); c.Role.ManagesChannels() && pair != nil {
		c.User = pair[0]
	}
	return tx.findToChange(c, e.TS)
}
