package channel

import (
	"bytes"
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Update changes a channel's name or metadata.
type Update struct {
	Caller
	Request *protocol.UpdateChannelRequest
}

// ChangesMembers implements [Command].
func (*Update) ChangesMembers() bool { return false }

func (u *Update) decide(tx *Tx) (Result, error) {
	if err := cmp.Or(tx.checkRead(u.Caller), tx.checkOwner(u.Caller, "change it")); err != nil {
		return Result{}, err
	}
	info := tx.Info.CloneVT()
	if u.Request.Name != nil {
		info.Name = *u.Request.Name
	}
	if u.Request.Metadata != nil {
		info.Metadata = unlessNull(u.Request.Metadata)
	}
	if info.Name == tx.Info.Name && bytes.Equal(info.Metadata, tx.Info.Metadata) {
		return tx.result(false), nil
	}
	tx.putInfo(info)
	tx.append(&store.Event{Type: store.EventType_CHANNEL_UPDATED, UserId: u.User, Info: info})
	return tx.result(true), nil
}

// unlessNull returns metadata as it is stored: JSON's null is none.
func unlessNull(metadata protocol.RawJSON) []byte {
	if metadata.Kind() == 'n' {
		return nil
	}
	return metadata
}
