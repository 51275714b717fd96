package channel

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

// maxDeviceCursors bounds one member's cursors. The one furthest behind makes room.
const maxDeviceCursors = 64

// noDevice names the cursor of sends that came from no named device. No device can have that name.
const noDevice = "\x01"

// deviceCursor returns how much of a temporary channel a device has. It needs nothing
// from before the first event that its member may see.
func deviceCursor(member *store.Member, device string) uint64 {
	for _, cursor := range member.Devices {
		if cursor.Device == device {
			return cursor.DeliveredSeq
		}
	}
	return member.HiddenThrough + 1
}

// raiseDevice changes member, a row that nobody else has yet.
func (tx *Tx) raiseDevice(member *store.Member, device string, seq uint64) {
	cursors := slices.DeleteFunc(member.Devices, func(c *store.DeviceCursor) bool { return c.Device == device })
	cursors = append(cursors, &store.DeviceCursor{Device: device, DeliveredSeq: seq})
	slices.SortFunc(cursors, func(a, b *store.DeviceCursor) int { return cmp.Compare(b.DeliveredSeq, a.DeliveredSeq) })
	member.Devices = cursors[:min(len(cursors), maxDeviceCursors)]
	tx.recheckDelivery()
}

// noteSender counts a message as delivered to the device that sent it, if that has all before it.
func (tx *Tx) noteSender(c Caller, sent *store.Event) {
	member := tx.Members[sent.UserId]
	if member == nil {
		return
	}
	device, had := c.Device, deviceCursor(member, c.Device)
	if device == "" || sent.UserId != c.User {
		device, had = noDevice, furthestCursor(member)
	}
	if had == sent.Seq-1 {
		member = member.CloneVT()
		tx.raiseDevice(member, device, sent.Seq)
		tx.putMember(member)
	}
}

// furthestCursor is not the member's delivered cursor, which sending moves past
// messages that they may never have had.
func furthestCursor(member *store.Member) uint64 {
	if len(member.Devices) > 0 {
		return member.Devices[0].DeliveredSeq
	}
	return deviceCursor(member, noDevice)
}

func (tx *Tx) recheckDelivery() {
	if tx.Info.Temporary && !tx.Marks.CheckDelivery {
		tx.marks().CheckDelivery = true
	}
}

// delivered returns the seq through which every known device of every member has the
// log. A member with no known device counts by their furthest. It reports false if
// known lacks a member.
func (s *State) delivered(known map[string][]string) (through uint64, ok bool) {
	through = s.Head.Seq
	for user, member := range s.Members {
		devices, asked := known[user]
		if !asked {
			return 0, false
		}
		if len(devices) == 0 {
			through = min(through, furthestCursor(member))
		}
		for _, device := range devices {
			through = min(through, deviceCursor(member, device))
		}
	}
	return through, known != nil
}
