package people

import (
	"context"
	"fmt"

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
}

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
	record, err := change(ctx, s, id.Record(privacyRecord), func(p *privacy) error {
		p.Revision++
		return edit(p)
	})
	if err != nil {
		return record, fmt.Errorf("store a user's privacy: %w", err)
	}
	return record, s.announce(ctx, privacyStamp, changed{ID: id, Privacy: &record})
}
