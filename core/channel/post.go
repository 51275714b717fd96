package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Post sends a message, or a reply.
type Post struct {
	Caller
	Request *protocol.SendRequest
	// Files are those that the request names, which the caller may attach.
	Files []*store.File
}

// Author returns whose message it is.
func (p *Post) Author() string { return cmp.Or(p.Request.AsUser, p.User) }

// Keys implements [Command]. A key is its author's, so nobody else learns what it names.
func (p *Post) Keys() Keys {
	if p.Author() != p.User && !p.Role.ManagesChannels() {
		return Keys{}
	}
	keys := Keys{User: p.Author(), Own: p.Request.IdempotencyKey, After: p.Request.AfterKey}
	if keys.Own == "" {
		keys.Own = p.Caller.Keys().Own
	}
	return keys
}

// CheckAuthor returns nil if the caller may speak for the author.
func (p *Post) CheckAuthor() error {
	if p.Author() != p.User && !p.Role.ManagesChannels() {
		return protocol.Errorf(protocol.CodeForbidden, "as_user needs the server or admin role")
	}
	return nil
}

func (p *Post) readsHistory() bool { return p.Request.ThreadTS != 0 || len(p.Files) > 0 }

func (p *Post) decide(tx *Tx) (Result, error) {
	if err := p.check(tx); err != nil {
		return Result{}, err
	}
	event := &store.Event{
		Type: store.EventType_MESSAGE, UserId: p.Author(),
		Text: p.Request.Text, Blocks: rawBlocks(p.Request.Blocks), Metadata: unlessNull(p.Request.Metadata), Files: p.Files,
	}
	if event.UserId != p.User {
		event.ActorId = p.User
	}
	tx.findMentions(p.Caller, event, event.UserId)
	place := p.placeAtTop
	if p.Request.ThreadTS != 0 {
		place = p.placeInThread
	}
	if err := place(tx, event); err != nil {
		return Result{}, err
	}
	tx.indexFiles(event)
	if tx.Info.Temporary {
		tx.noteSender(p.Caller, event)
	}
	delete(tx.typing, event.UserId)
	return tx.result(true), nil
}

func (tx *Tx) indexFiles(post *store.Event) {
	for _, file := range post.Files {
		tx.putRow(tx.ID.Files().Row(file.Id), []byte(store.Number(post.Seq)))
	}
}

func (p *Post) check(tx *Tx) error {
	if err := cmp.Or(p.CheckAuthor(), tx.checkWrite(p.Caller, p.Author()), p.allowed(p.Settings.MembersCanPost, "post")); err != nil {
		return err
	}
	if p.Request.AfterKey != "" && !tx.afterFound {
		return protocol.Errorf(protocol.CodeOutOfOrder, "the message that after_key names is not stored")
	}
	for _, file := range p.Files {
		if tx.row(tx.ID.Files().Row(file.Id)) != nil {
			return protocol.Errorf(protocol.CodeConflict, "file %q is already in a message", file.Id)
		}
	}
	return nil
}

func (p *Post) placeAtTop(tx *Tx, event *store.Event) error {
	if err := tx.doneReading(); err != nil {
		return err
	}
	tx.append(event)
	tx.recountMentions(event.Seq, nil, event)
	if member := tx.Members[event.UserId]; member != nil {
		// A backend does not know its author's choice, so their last one stands.
		hidden := p.HidesReads
		if event.UserId != p.User {
			hidden = member.HidesReads
		}
		tx.putMember(tx.markRead(member.CloneVT(), event.Point(), hidden))
	}
	return nil
}
