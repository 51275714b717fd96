package people

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// SetBlock says whether the caller blocks a user. After an error, repeat it.
func (s *Service) SetBlock(ctx context.Context, c channel.Caller, block protocol.Block) (*protocol.Block, error) {
	if err := protocol.CheckID("user_id", block.UserID); err != nil {
		return nil, err
	}
	if block.UserID == c.User {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "you cannot block yourself")
	}
	id := IDOf(c.Identity)
	if _, err := s.changePrivacy(ctx, id, func(p *privacy) error { return p.setBlock(block) }); err != nil {
		return nil, err
	}
	// Two devices may block and unblock at once. The index and the DM end up as the record does.
	for blocked := block.Blocked; ; blocked = !blocked {
		if err := s.indexBlock(ctx, blockerName(id, block.UserID), blocked); err != nil {
			return nil, err
		}
		if err := s.Chat.BlockDM(ctx, c.Workspace, c.User, block.UserID, blocked); err != nil {
			return nil, err
		}
		record, err := Read[privacy](ctx, s.Chat.Backend, id.Record(privacyRecord))
		if err != nil || slices.Contains(record.Blocked, block.UserID) == blocked {
			return &block, err
		}
	}
}

// blockerName names a block in the index of those who block one user.
func blockerName(blocker ID, blocked string) store.RecordName {
	return store.RecordName{Workspace: blocker.Workspace, Group: "blockers/" + blocked, Name: blocker.User}
}

func (s *Service) indexBlock(ctx context.Context, name store.RecordName, blocked bool) error {
	_, err := store.Update(ctx, s.Chat.Backend, name, func([]byte) ([]byte, error) {
		if !blocked {
			return nil, nil
		}
		return Encode(true)
	})
	return err
}

func (p *privacy) setBlock(block protocol.Block) error {
	switch at, found := slices.BinarySearch(p.Blocked, block.UserID); {
	case found == block.Blocked:
	case found:
		p.Blocked = slices.Delete(p.Blocked, at, at+1)
	case len(p.Blocked) >= protocol.MaxBlocked:
		return protocol.Errorf(protocol.CodeTooLarge, "you block %d users, which is the limit", len(p.Blocked))
	default:
		p.Blocked = slices.Insert(p.Blocked, at, block.UserID)
	}
	return nil
}

// Blocks returns a page of the users whom the caller blocks.
func (s *Service) Blocks(ctx context.Context, c channel.Caller, page chat.Page) (*protocol.BlockPage, error) {
	after, limit, err := Bounds(page)
	if err != nil {
		return nil, err
	}
	record, err := Read[privacy](ctx, s.Chat.Backend, IDOf(c.Identity).Record(privacyRecord))
	rest := slices.DeleteFunc(record.Blocked, func(user string) bool { return user <= after })
	users, paging := Cut(rest, limit, func(user string) string { return user })
	result := &protocol.BlockPage{Paging: paging}
	for _, user := range users {
		result.Blocks = append(result.Blocks, protocol.Block{UserID: user, Blocked: true})
	}
	return result, err
}
