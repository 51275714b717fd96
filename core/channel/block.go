package channel

import (
	"github.com/dunlin-im/dunlin/protocol"
)

// Blocked returns the refusal of what a block forbids. It does not say who blocks whom.
func Blocked() error {
	return protocol.Errorf(protocol.CodeBlocked, "these two users cannot message each other")
}

// SetBlock records in a DM whether the caller blocks its other user, so that a send
// needs no read to know.
type SetBlock struct {
	Caller `json:"-"`
	Blocks bool
}

// Keys implements [Command]. A repeat changes nothing, so it needs none.
func (*SetBlock) Keys() Keys { return Keys{} }

func (b *SetBlock) decide(tx *Tx) (Result, error) {
	member, err := tx.ownRow(b.Caller)
	if err != nil || KindOf(tx.Info) != protocol.KindDM || member.BlocksPeer == b.Blocks {
		return Result{}, err
	}
	member = member.CloneVT()
	member.BlocksPeer = b.Blocks
	tx.putMember(member)
	return tx.result(true), nil
}
