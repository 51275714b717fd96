package chat

import (
	"context"
	"fmt"
)

// ReserveDM makes id the DM of a pair, unless they have another. It reports whether it is.
func (s *Service) ReserveDM(ctx context.Context, workspace string, pair []string, id string) (bool, error) {
	claim, err := s.Backend.Swap(ctx, claimOf(workspace, pair), nil, []byte(id))
	if err != nil {
		return false, fmt.Errorf("claim a dm: %w", err)
	}
	return string(claim) == id, nil
}

// AdoptBlocks marks, in a DM that was not opened by its users, those who block the other.
func (s *Service) AdoptBlocks(ctx context.Context, workspace string, pair []string, id string) error {
	for i, user := range pair {
		blocks, err := s.People.Blocks(ctx, workspace, user, pair[1-i])
		if err == nil && blocks {
			err = s.setBlock(ctx, workspace, id, user, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
