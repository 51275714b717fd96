package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

// MaxWithdrawals bounds one [Withdraw].
const MaxWithdrawals = 200

// Withdraw hides some of one user's messages and reactions, as deleting and removing them
// would, whatever state the channel is in. Its events name nobody. It destroys nothing, so
// it asks no policy: members see the same whether or not a [Scrub] may follow.
//
// The result's Seq is how many of the items are done, which is at least one.
type Withdraw struct {
	Caller `json:"-"`
	reads
	From  string
	Items []Withdrawal
}

// Withdrawal is a message, or with an Emoji a reaction to it.
type Withdrawal struct {
	Message uint64
	Emoji   string `json:",omitzero"`
	// Event added or removed the reaction, and is no longer to be replayed. It is zero if
	// that has been destroyed.
	Event uint64 `json:",omitzero"`
}

// Keys implements [Command]. A repeat changes nothing, so it needs none.
func (*Withdraw) Keys() Keys { return Keys{} }

func (w *Withdraw) decide(tx *Tx) (Result, error) {
	if tx.Info == nil {
		return Result{}, Overtaken()
	}
	rehearsing := tx.rehearsing
	tx.rehearsing = true
	for _, item := range w.Items {
		_ = w.withdraw(tx, item) // it only gathers what is to be looked up
	}
	tx.rehearsing = rehearsing
	if err := tx.doneReading(); err != nil {
		return Result{}, err
	}
	// One item can make the next need more. Those that are done then stand by themselves.
	for done, item := range w.Items {
		if err := w.withdraw(tx, item); done > 0 && err != nil {
			tx.unknown, tx.Wanted = nil, Wanted{}
			return Result{Seq: uint64(done), Changed: true}, nil //nolint:nilerr // its sender asks again for the rest
		} else if err != nil {
			return Result{}, err
		}
	}
	return Result{Seq: uint64(len(w.Items)), Changed: true}, nil
}

func (w *Withdraw) withdraw(tx *Tx, item Withdrawal) error {
	if item.Message == 0 || item.Message > tx.Head.Seq || tx.Marks.ExpiredIn(item.Message) != nil {
		return nil
	}
	m := tx.messageAt(item.Message)
	switch {
	case !m.IsPost():
		return tx.doneReading()
	case item.Emoji != "":
		return w.withdrawReaction(tx, m, item)
	case m.UserId != w.From || m.overlay.Deleted:
		return tx.doneReading()
	}
	return tx.deleteMessage(m, "")
}

func (w *Withdraw) withdrawReaction(tx *Tx, m message, item Withdrawal) error {
	unlisted := tx.reactorRow(m, item.Emoji, w.From)
	hasRow := tx.row(unlisted) != nil
	if err := tx.doneReading(); err != nil || slices.Contains(m.overlay.Withdrawn, item.Event) {
		return err
	}
	if item.Event != 0 && !m.overlay.Deleted {
		m.overlay.Withdrawn = append(m.overlay.Withdrawn, item.Event)
		tx.putOverlay(m)
	}
	if place := reactionPlace(m, item.Emoji); listsReactor(m, place, w.From) || (hasRow && place < len(m.overlay.Reactions)) {
		tx.appendReactionOf(w.From, m, &store.Event{Type: store.EventType_REACTION_REMOVED, Emoji: item.Emoji})
	}
	if hasRow {
		tx.eraseRow(unlisted)
	}
	return nil
}

// Forget removes what a user has chosen in a channel, and the names of their devices. They
// stay a member, with their cursors.
type Forget struct {
	Caller `json:"-"`
	Target string
	// Follows are the roots of the threads in which they have a place.
	Follows []uint64 `json:",omitzero"`
}

// Keys implements [Command]. A repeat changes nothing, so it needs none.
func (*Forget) Keys() Keys { return Keys{} }

func (f *Forget) decide(tx *Tx) (Result, error) {
	if tx.Info == nil {
		return Result{}, nil
	}
	for _, root := range f.Follows {
		tx.eraseRow(tx.ID.Follows(f.Target).Numbered(root))
	}
	if member := tx.Members[f.Target]; member.GetPreferences() != nil || member.GetDevices() != nil {
		member = member.CloneVT()
		if member.Preferences = nil; member.Devices != nil {
			member.Devices = []*store.DeviceCursor{{Device: noDevice, DeliveredSeq: furthestCursor(member)}}
		}
		tx.putMember(member)
	}
	return tx.result(true), nil
}
