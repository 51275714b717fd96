package people

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

const privacyRecord = "privacy"

// privacy is all that a user keeps from others.
type privacy struct {
	Revision uint64 `json:"revision"`
	protocol.Privacy
	// Blocked is sorted.
	Blocked []string `json:"blocked,omitempty"`
	// Untold is set until this revision has been announced, so that a repeat finishes
	// what a failure left.
	Untold bool `json:"untold,omitzero"`
}

var errUnchanged = errors.New("nothing is left to store or announce")

// Privacy returns a user's choices.
func (s *Service) Privacy(ctx context.Context, c channel.Caller, user string) (*protocol.Privacy, error) {
	id, err := own(c, user, "privacy")
	if err != nil {
		return nil, err
	}
	record, err := Read[privacy](ctx, s.Chat.Backend, id.Record(privacyRecord))
	return &record.Privacy, err
}

// UpdatePrivacy changes a user's choices. They bind every request that arrives after it returns.
func (s *Service) UpdatePrivacy(ctx context.Context, c channel.Caller, user string, wanted *protocol.PrivacyUpdate) (*protocol.Privacy, error) {
	id, err := own(c, user, "privacy")
	if err != nil {
		return nil, err
	}
	record, err := s.changePrivacy(ctx, id, func(p *privacy) error {
		if wanted.HideLastSeen != nil {
			p.HideLastSeen = *wanted.HideLastSeen
		}
		if wanted.HideReadReceipts != nil {
			p.HideReadReceipts = *wanted.HideReadReceipts
		}
		return nil
	})
	return &record.Privacy, err
}

func (s *Service) changePrivacy(ctx context.Context, id ID, edit func(*privacy) error) (privacy, error) {
	name := id.Record(privacyRecord)
	record, err := change(ctx, s, name, func(p *privacy) error {
		chosen, blocked := p.Privacy, slices.Clone(p.Blocked)
		if err := edit(p); err != nil {
			return err
		}
		if p.Privacy != chosen || !slices.Equal(p.Blocked, blocked) {
			p.Revision, p.Untold = p.Revision+1, true
		}
		if !p.Untold {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return record, nil
	}
	if err != nil {
		return record, fmt.Errorf("store a user's privacy: %w", err)
	}
	if err := s.announcePrivacy(ctx, id, record); err != nil {
		return record, err
	}
	_, err = change(ctx, s, name, func(p *privacy) error {
		p.Untold = p.Untold && p.Revision != record.Revision
		return nil
	})
	return record, err
}
