package channel

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Update changes a channel's name, metadata or options.
type Update struct {
	Caller  `json:"-"`
	Request protocol.UpdateChannelRequest
}

// Indexed implements [Command]: a public channel is found by its name.
func (u *Update) Indexed() bool { return u.Request.Name != nil }

func (u *Update) decide(tx *Tx) (Result, error) {
	if err := tx.checkRead(u.Caller); err != nil {
		return Result{}, err
	}
	r, info := u.Request, tx.Info.CloneVT()
	info.Name, info.Topic = *cmp.Or(r.Name, &info.Name), *cmp.Or(r.Topic, &info.Topic)
	info.Archived, info.HidesEarlierHistory = *cmp.Or(r.Archived, &info.Archived), *cmp.Or(r.HidesEarlierHistory, &info.HidesEarlierHistory)
	if r.Metadata != nil {
		info.Metadata = unlessNull(r.Metadata)
	}
	if err := u.checkAllowed(tx, !proto.Equal(info, tx.Info)); err != nil {
		return Result{}, err
	}
	if r.DisappearAfter != nil {
		info.DisappearAfter = r.DisappearAfter.Microseconds()
	}
	if proto.Equal(info, tx.Info) {
		return tx.result(false), nil
	}
	if info.Archived && tx.Info.Archived {
		return Result{}, tx.checkNotArchived()
	}
	relives := info.DisappearAfter != tx.Info.DisappearAfter
	if relives {
		if err := tx.checkNewPeriod(u.Caller, info); err != nil {
			return Result{}, err
		}
		tx.closePeriod()
	}
	tx.putInfo(info)
	event := tx.append(&store.Event{Type: store.EventType_CHANNEL_UPDATED, UserId: u.User, Info: info})
	if relives {
		tx.openPeriod(event)
	}
	return tx.result(true), nil
}

// checkAllowed lets either user of a DM, which has no owner, set disappear_after alone.
func (u *Update) checkAllowed(tx *Tx, changesMore bool) error {
	if KindOf(tx.Info) == protocol.KindDM && !changesMore && u.Request.DisappearAfter != nil && !u.Role.ManagesChannels() {
		return tx.checkWrite(u.Caller, u.User)
	}
	return tx.checkOwner(u.Caller, "change it")
}

// DeleteChannel hides a channel from everyone, for good. Its id is never used again.
type DeleteChannel struct {
	Caller `json:"-"`
}

// Indexed implements [Command].
func (*DeleteChannel) Indexed() bool { return true }

func (d *DeleteChannel) decide(tx *Tx) (Result, error) {
	if err := cmp.Or(tx.checkRead(d.Caller), tx.checkOwner(d.Caller, "delete it"), d.allowed(d.Settings.MembersCanDelete, "delete channels")); err != nil {
		return Result{}, err
	}
	event := tx.append(&store.Event{Type: store.EventType_CHANNEL_DELETED, UserId: d.User})
	info := tx.Info.CloneVT()
	info.DeletedTs = event.Ts
	tx.putInfo(info)
	tx.putLast(nil)
	tx.expireEverything()
	return tx.result(true), nil
}

// unlessNull returns metadata as it is stored: JSON's null is none.
func unlessNull(metadata protocol.RawJSON) []byte {
	if metadata.Kind() == 'n' {
		return nil
	}
	return metadata
}
