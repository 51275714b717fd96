package people

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Erasing is an erasure of what a user had stored by some time. A dry run only counts.
type Erasing struct {
	ID
	Through protocol.TS
	DryRun  bool
}

func (s *Service) remove(ctx context.Context, name store.RecordName) error {
	return store.Set(ctx, s.Chat.Backend, name, nil)
}

// Erase removes a user's devices, blocks and choices of privacy, hides their profile, and
// returns how many devices and blocks they had. What admins and others decided of them stays.
func (s *Service) Erase(ctx context.Context, e Erasing) (count int64, _ error) {
	devices, err := s.storedDevices(ctx, e.ID)
	if err != nil {
		return 0, err
	}
	choices, err := Read[privacy](ctx, s.Chat.Backend, e.Record(privacyRecord))
	if count = int64(len(devices) + len(choices.Blocked)); err != nil || e.DryRun {
		return count, err
	}
	for _, device := range devices {
		if err := s.Chat.Backend.Put(ctx, deviceName(e.ID, device.name), nil); err != nil {
			return 0, err
		}
	}
	if err := s.erasePrivacy(ctx, e.ID, choices); err != nil {
		return 0, err
	}
	_, err = store.Update(ctx, s.Chat.Backend, e.Record(profileRecord), func(old []byte) ([]byte, error) {
		profile, err := Decode[storedProfile](old)
		if profile.Hidden = true; old == nil || err != nil {
			return nil, err
		}
		return Encode(profile)
	})
	return count, err
}

// erasePrivacy empties the record last, so that a repeat finds the blocks that are left.
// The record itself stays, since its revision may only rise.
func (s *Service) erasePrivacy(ctx context.Context, id ID, choices privacy) error {
	if choices.Revision == 0 {
		return nil
	}
	_, err := chat.Each(ctx, choices.Blocked, func(ctx context.Context, blocked string) (none struct{}, _ error) {
		return none, cmp.Or(s.indexBlock(ctx, blockerName(id, blocked), false), s.Chat.BlockDM(ctx, id.Workspace, id.User, blocked, false))
	})
	if err == nil {
		_, err = s.changePrivacy(ctx, id, func(p *privacy) error {
			p.Privacy, p.Blocked = protocol.Privacy{}, nil
			return nil
		})
	}
	return err
}

// EraseEvidence counts what a hold on the user keeps: the profile that [Service.Erase] hid,
// and the reports that they filed. Unless they are held, it removes those.
func (s *Service) EraseEvidence(ctx context.Context, e Erasing, held bool) (count int64, _ error) {
	keep := held || e.DryRun
	for _, resolved := range [...]bool{false, true} {
		for report, err := range list[protocol.Report](ctx, s.Chat.Backend, reportName(e.Workspace, "", resolved)) {
			if err == nil && report.value.ReporterID == e.User && report.value.CreatedTS <= e.Through {
				if count++; !keep {
					err = s.remove(ctx, reportName(e.Workspace, report.name, resolved))
				}
			}
			if err != nil {
				return 0, err
			}
		}
	}
	var profiles int64
	_, err := store.Update(ctx, s.Chat.Backend, e.Record(profileRecord), func(old []byte) ([]byte, error) {
		profile, err := Decode[storedProfile](old)
		if old == nil || (!profile.Hidden && !e.DryRun) {
			return old, err
		}
		if profiles = 1; keep {
			return old, err
		}
		return nil, err
	})
	if err == nil && !keep {
		err = s.remove(ctx, e.Record(filedRecord))
	}
	return count + profiles, err
}
