package channel

import (
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// typingPause is the least time between two notices about one user.
	typingPause = protocol.TS(time.Second / time.Microsecond)
	// maxTypists bounds those who are remembered.
	maxTypists = 64
)

// Typing tells the other members that the caller is typing. Nothing is stored.
type Typing struct {
	Caller   `json:"-"`
	ThreadTS protocol.TS
}

// Keys implements [Command]. A repeat does no harm.
func (*Typing) Keys() Keys { return Keys{} }

func (t *Typing) decide(tx *Tx) (Result, error) {
	if err := tx.checkWrite(t.Caller, t.User); err != nil {
		return Result{}, err
	}
	if since := tx.Now - tx.typing[t.User]; len(tx.Members) > protocol.MaxTypingMembers || (since >= 0 && since < typingPause) {
		return Result{}, nil
	}
	if tx.typing == nil || len(tx.typing) >= maxTypists {
		tx.typing = make(map[string]protocol.TS)
	}
	tx.typing[t.User] = tx.Now
	frame := &protocol.TypingFrame{Header: protocol.Header{Type: protocol.TypeTyping}, ChannelID: tx.ID.ID, ThreadTS: t.ThreadTS, UserID: t.User}
	tx.Notices = append(tx.Notices, Notice{Frame: frame, Except: t.User})
	return Result{}, nil
}
