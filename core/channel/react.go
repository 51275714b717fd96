package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// React adds the caller's reaction to a message, or removes it.
type React struct {
	Caller `json:"-"`
	reads
	TS     protocol.TS
	Emoji  string
	Remove bool
}

func (r *React) decide(tx *Tx) (Result, error) {
	m, err := tx.findToChange(r.Caller, r.TS)
	if err != nil {
		return Result{}, err
	}
	place := reactionPlace(m, r.Emoji)
	overflows := place < len(m.overlay.Reactions) && HasUnlisted(m.overlay.Reactions[place])
	reacted := listsReactor(m, place, r.User) || (overflows && tx.row(tx.reactorRow(m, r.Emoji, r.User)) != nil)
	if err := tx.doneReading(); err != nil || reacted != r.Remove {
		return tx.result(false), err
	}
	if place == protocol.MaxEmoji {
		return Result{}, protocol.Errorf(protocol.CodeConflict, "a message holds at most %d different reactions", protocol.MaxEmoji)
	}
	event := &store.Event{Type: store.EventType_REACTION_ADDED, UserId: r.User, Emoji: r.Emoji}
	if r.Remove {
		event.Type = store.EventType_REACTION_REMOVED
	}
	tx.appendReaction(m, event)
	return tx.result(true), nil
}

// reactionPlace returns where among m's reactions an emoji is, or would be added.
func reactionPlace(m message, emoji string) int {
	if place := slices.IndexFunc(m.overlay.Reactions, func(reaction *store.Reaction) bool { return reaction.Emoji == emoji }); place >= 0 {
		return place
	}
	return len(m.overlay.Reactions)
}

func listsReactor(m message, place int, user string) bool {
	return place < len(m.overlay.Reactions) && slices.Contains(m.overlay.Reactions[place].UserIds, user)
}

func (tx *Tx) reactorRow(m message, emoji, user string) store.RowKey {
	return tx.ID.Reactors(m.Seq).Row(store.Reactor(emoji, user))
}

// appendReaction adds a reaction that m lacks, or removes one that it has.
func (tx *Tx) appendReaction(m message, event *store.Event) {
	tx.appendReactionOf(event.UserId, m, event)
}

// appendReactionOf is for an event that need not name the user.
func (tx *Tx) appendReactionOf(user string, m message, event *store.Event) {
	place, removes := reactionPlace(m, event.Emoji), event.Type == store.EventType_REACTION_REMOVED
	if place == len(m.overlay.Reactions) {
		m.overlay.Reactions = append(m.overlay.Reactions, &store.Reaction{Emoji: event.Emoji})
	}
	reaction := m.overlay.Reactions[place]
	switch {
	case listsReactor(m, place, user):
		reaction.UserIds = without(reaction.UserIds, user)
	case removes:
		tx.putRow(tx.reactorRow(m, event.Emoji, user), nil)
	case len(reaction.UserIds) < protocol.MaxListedReactors:
		reaction.UserIds = append(reaction.UserIds, user)
	default:
		tx.putRow(tx.reactorRow(m, event.Emoji, user), store.Present())
	}
	if event.Count = reaction.Count + 1; removes {
		event.Count = reaction.Count - 1
	}
	if reaction.Count = event.Count; reaction.Count == 0 {
		m.overlay.Reactions = without(m.overlay.Reactions, reaction)
	}
	tx.appendAbout(m, event)
}

// HasUnlisted reports whether some of a reaction's users are in rows of their own.
func HasUnlisted(reaction *store.Reaction) bool {
	return reaction.Count > uint64(len(reaction.UserIds))
}
