package channel

import (
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// hiddenKeyPrefix is a control character, so no client's key starts with it.
const hiddenKeyPrefix = "\x01"

// Keys are the idempotency keys that a command depends on. Either may be empty.
type Keys struct {
	User string
	// Own is stored with the command's event, and After must name an earlier one.
	Own, After string
}

// Keys implements [Command] for one that has no key of the client's.
func (c *Caller) Keys() Keys {
	if c.RelayKey == "" {
		return Keys{}
	}
	return Keys{User: c.User, Own: hiddenKeyPrefix + c.RelayKey}
}

// Origin implements [Command].
func (c *Caller) Origin() *Caller { return c }

// Indexed implements [Command] for the many that are not.
func (*Caller) Indexed() bool { return false }

// Found is what a command's [Keys] name in its channel.
type Found struct {
	// Original is the event that has the Own key, or nil.
	Original *store.Keyed
	After    bool
}

// Run decides a command. A repeat is told of its first outcome and changes nothing,
// even if its caller could no longer make it, or others have undone it since.
func (tx *Tx) Run(command Command, found Found) (Result, error) {
	if first := found.Original; first != nil {
		return Result{Seq: first.Seq, TS: protocol.TS(first.Ts), Changed: true, MemberCount: tx.Head.MemberCount}, nil
	}
	tx.key, tx.afterFound = command.Keys().Own, found.After
	result, err := command.decide(tx)
	if tx.unknown != nil {
		result, err, tx.unknown = Result{}, tx.unknown, nil
	}
	return result, err
}

// Recall gives the outcome of an earlier command with a key, and otherwise a refusal. It
// stands in for a command that was refused on its way, which may be a retry.
type Recall struct {
	Caller  `json:"-"`
	Key     Keys
	Refusal *protocol.Error
}

// Keys implements [Command].
func (r *Recall) Keys() Keys { return Keys{User: r.Key.User, Own: r.Key.Own} }

func (r *Recall) decide(*Tx) (Result, error) { return Result{}, r.Refusal }
