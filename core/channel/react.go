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
	place := slices.IndexFunc(m.overlay.Reactions, func(reaction *store.Reaction) bool { return reaction.Emoji == r.Emoji })
	if place < 0 {
		place, m.overlay.Reactions = len(m.overlay.Reactions), append(m.overlay.Reactions, &store.Reaction{Emoji: r.Emoji})
	}
	reaction, row := m.overlay.Reactions[place], tx.ID.Reactors(m.Seq).Row(store.Reactor(r.Emoji, r.User))
	listed := slices.Contains(reaction.UserIds, r.User)
	reacted := listed || (HasUnlisted(reaction) && tx.row(row) != nil)
	if err := tx.doneReading(); err != nil || reacted != r.Remove {
		return tx.result(false), err
	}
	if place == protocol.MaxEmoji {
		return Result{}, protocol.Errorf(protocol.CodeConflict, "a message holds at most %d different reactions", protocol.MaxEmoji)
	}
	switch {
	case listed:
		reaction.UserIds = without(reaction.UserIds, r.User)
	case r.Remove:
		tx.putRow(row, nil)
	case len(reaction.UserIds) < protocol.MaxListedReactors:
		reaction.UserIds = append(reaction.UserIds, r.User)
	default:
		tx.putRow(row, store.Present())
	}
	event := &store.Event{Type: store.EventType_REACTION_ADDED, UserId: r.User, Emoji: r.Emoji, Count: reaction.Count + 1}
	if r.Remove {
		event.Type, event.Count = store.EventType_REACTION_REMOVED, reaction.Count-1
	}
	if reaction.Count = event.Count; reaction.Count == 0 {
		m.overlay.Reactions = without(m.overlay.Reactions, reaction)
	}
	tx.appendAbout(m, event)
	return tx.result(true), nil
}

// HasUnlisted reports whether some of a reaction's users are in rows of their own.
func HasUnlisted(reaction *store.Reaction) bool {
	return reaction.Count > uint64(len(reaction.UserIds))
}
