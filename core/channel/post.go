package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Post sends a message.
type Post struct {
	Caller
	Request *protocol.SendRequest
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

// ChangesMembers implements [Command].
func (*Post) ChangesMembers() bool { return false }

func (p *Post) decide(tx *Tx) (Result, error) {
	author := p.Author()
	if author != p.User && !p.Role.ManagesChannels() {
		return Result{}, protocol.Errorf(protocol.CodeForbidden, "as_user needs the server or admin role")
	}
	if err := p.check(tx, author); err != nil {
		return Result{}, err
	}
	event := tx.append(p.event(tx.State, author))
	for _, user := range event.Mentions() {
		mentioned := tx.Members[user].CloneVT()
		mentioned.LastMentionSeq = event.Seq
		tx.putMember(mentioned)
	}
	if member := tx.Members[author]; member != nil {
		tx.putMember(tx.markRead(member.CloneVT(), event))
	}
	return tx.result(true), nil
}

func (p *Post) check(s *Tx, author string) error {
	if err := s.checkRead(p.Caller); err != nil {
		return err
	}
	// A backend speaks in its own name anywhere but between a DM's two users.
	asBackend := p.Role.ManagesChannels() && author == p.User && KindOf(s.Info) != protocol.KindDM
	if _, err := s.memberOf(author); err != nil && !asBackend {
		return err
	}
	if err := p.allowed(p.Settings.MembersCanPost, "post"); err != nil {
		return err
	}
	if p.Request.AfterKey != "" && !s.afterFound {
		return protocol.Errorf(protocol.CodeOutOfOrder, "the message that after_key names is not stored")
	}
	return nil
}

func (p *Post) event(s *State, author string) *store.Event {
	event := &store.Event{
		Type:     store.EventType_MESSAGE,
		UserId:   author,
		Text:     p.Request.Text,
		Metadata: unlessNull(p.Request.Metadata),
		UserIds:  s.mentioned(p.Request.Text, author),
	}
	if author != p.User {
		event.ActorId = p.User
	}
	for _, block := range p.Request.Blocks {
		event.Blocks = append(event.Blocks, block)
	}
	return event
}

// mentioned returns the members, other than author, whom text mentions, once each.
func (s *State) mentioned(text, author string) []string {
	var users []string
	for user := range protocol.Mentions(text) {
		if member := s.Members[user]; member != nil && user != author {
			users = append(users, member.UserId)
		}
	}
	return distinct(users)
}
