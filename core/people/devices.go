package people

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// NoteDeviceEvery is how often a device that stays connected is to be noted.
	NoteDeviceEvery = 12 * time.Hour
	// deviceLifetime is 30 days, and the day by which a device's record can be behind.
	deviceLifetime = 31 * 24 * time.Hour
	// maxDevices bounds a user's known devices. The one seen longest ago gives way.
	maxDevices = 64
	// devicePrefix lets the device named "" be listed.
	devicePrefix = "="
)

func deviceName(id ID, name string) store.RecordName {
	return store.RecordName{Workspace: id.Workspace, Group: "devices/" + id.User, Name: name}
}

func (s *Service) storedDevices(ctx context.Context, id ID) (devices []named[protocol.TS], _ error) {
	for device, err := range list[protocol.TS](ctx, s.Chat.Backend, deviceName(id, "")) {
		if err != nil {
			return nil, err
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// NoteDevice remembers that one of p's devices is in use. A device is written at most
// twice a day, and never synced. A failure is left for the next call to mend, so that
// users can sign in while their workspace's home is down.
func (s *Service) NoteDevice(ctx context.Context, id ID, p *Person, device string) {
	now := s.Chat.Now()
	mark := maphash.String(hashSeed, device) + uint64(now.Truncate(NoteDeviceEvery).Unix())
	if p.device.Load() == mark {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, regionTimeout/2)
	defer cancel()
	if err := s.storeDevice(ctx, id, devicePrefix+device, now); err != nil {
		s.Logger.Debug("cannot note a device", "workspace", id.Workspace, "user", id.User, "error", err)
		return
	}
	p.device.Store(mark)
}

func (s *Service) storeDevice(ctx context.Context, id ID, name string, now time.Time) error {
	devices, err := s.storedDevices(ctx, id)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(devices, func(d named[protocol.TS]) bool { return d.name == name }); i >= 0 {
		if now.Sub(devices[i].value.Time()) < NoteDeviceEvery {
			return nil
		}
		devices = slices.Delete(devices, i, i+1)
	}
	value, err := Encode(protocol.TSOf(now))
	if err == nil {
		err = s.Chat.Backend.Put(ctx, deviceName(id, name), value)
	}
	slices.SortFunc(devices, func(a, b named[protocol.TS]) int { return cmp.Compare(b.value, a.value) })
	for i, other := range devices {
		if err == nil && (i+1 >= maxDevices || now.Sub(other.value.Time()) > deviceLifetime) {
			err = s.Chat.Backend.Put(ctx, deviceName(id, other.name), nil)
		}
	}
	return err
}

// KnownDevices returns the devices that a user has connected in the last 30 days, sorted.
func (s *Service) KnownDevices(ctx context.Context, id ID) ([]string, error) {
	known := s.Sessions.DevicesOf(id)
	devices, err := s.storedDevices(ctx, id)
	for _, device := range devices {
		if s.Chat.Now().Sub(device.value.Time()) <= deviceLifetime {
			known = append(known, strings.TrimPrefix(device.name, devicePrefix))
		}
	}
	slices.Sort(known)
	return slices.Compact(known), err
}
