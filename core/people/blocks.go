package people

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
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
	// Two devices may block and unblock at once. The DM ends up as the record does.
	for blocked := block.Blocked; ; blocked = !blocked {
		if err := s.Chat.BlockDM(ctx, c.Workspace, c.User, block.UserID, blocked); err != nil {
			return nil, err
		}
		record, err := Read[privacy](ctx, s.Chat.Backend, id.Record(privacyRecord))
		if err != nil || slices.Contains(record.Blocked, block.UserID) == blocked {
			return &block, err
		}
	}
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
