package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Post sends a message.
type Post struct {
	Caller  Caller
	Request *protocol.SendRequest

	// The shard fills these from the idempotency keys before it calls Decide.
	Original    *store.Keyed // the message that Request.IdempotencyKey already names
	AfterStored bool         // whether Request.AfterKey names a message
}

// Author returns whose message it is.
func (p *Post) Author() string { return cmp.Or(p.Request.AsUser, p.Caller.User) }

// hiddenKeyPrefix is a control character, so no client's key starts with it.
const hiddenKeyPrefix = "\x01"

// EnsureKey gives a post that has no idempotency key one that clients never see, so
// that servers can repeat it among themselves.
func (p *Post) EnsureKey(unique func() string) {
	if p.Request.IdempotencyKey == "" {
		p.Request.IdempotencyKey = hiddenKeyPrefix + unique()
	}
}

// ChangesMembers implements [Command].
func (*Post) ChangesMembers() bool { return false }

// Decide implements [Command].
func (p *Post) Decide(tx *Tx) (Result, error) {
	author := p.Author()
	if author != p.Caller.User && !p.Caller.Role.ManagesChannels() {
		return Result{}, protocol.Errorf(protocol.CodeForbidden, "as_user needs the server or admin role")
	}
	// A retry is told of its message even if its author could no longer send it.
	if p.Original != nil {
		return Result{Seq: p.Original.Seq, TS: protocol.TS(p.Original.Ts)}, nil
	}
	if err := p.check(tx.State, author); err != nil {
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

func (p *Post) check(s *State, author string) error {
	if err := s.checkRead(p.Caller); err != nil {
		return err
	}
	// A backend speaks in its own name anywhere but between a DM's two users.
	asBackend := p.Caller.Role.ManagesChannels() && author == p.Caller.User && KindOf(s.Info) != protocol.KindDM
	if _, err := s.memberOf(author); err != nil && !asBackend {
		return err
	}
	if err := p.Caller.allowed(p.Caller.Settings.MembersCanPost, "post"); err != nil {
		return err
	}
	if p.Request.AfterKey != "" && !p.AfterStored {
		return protocol.Errorf(protocol.CodeOutOfOrder, "the message that after_key names is not stored")
	}
	return nil
}

func (p *Post) event(s *State, author string) *store.Event {
	event := &store.Event{
		Type:           store.EventType_MESSAGE,
		UserId:         author,
		Text:           p.Request.Text,
		IdempotencyKey: p.Request.IdempotencyKey,
		Metadata:       unlessNull(p.Request.Metadata),
		UserIds:        s.mentioned(p.Request.Text, author),
	}
	if author != p.Caller.User {
		event.ActorId = p.Caller.User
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
