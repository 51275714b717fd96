package push

import (
	"context"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
)

// Erase removes a user's registrations and their claims on the addresses, and returns how
// many there were.
func (s *Service) Erase(ctx context.Context, e people.Erasing) (int64, error) {
	devices, err := s.devicesOf(ctx, e.ID)
	if err != nil || e.DryRun {
		return int64(len(devices)), err
	}
	if err := s.disown(ctx, e.ID, devices); err != nil {
		return 0, err
	}
	err = store.Set(ctx, s.Chat.Backend, e.Record(devicesRecord), nil)
	return int64(len(devices)), err
}

// disown removes the records that say that some addresses are the user's.
func (s *Service) disown(ctx context.Context, user people.ID, devices []device) (err error) {
	for i := 0; i < len(devices) && err == nil; i++ {
		_, err = store.Update(ctx, s.shared(), ownerName(devices[i].PushAddress), func(old []byte) ([]byte, error) {
			if owner, err := people.Decode[people.ID](old); err != nil || owner != user {
				return old, err
			}
			return nil, nil
		})
	}
	return err
}
