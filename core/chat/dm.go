package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func claimOf(workspace string, pair []string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "dm\n" + strings.Join(slices.Sorted(slices.Values(pair)), "\n")}
}

// openDM asks about blocks both before and after it makes a DM, since [Service.BlockDM]
// finds nothing to mark in between.
func (s *Service) openDM(ctx context.Context, wanted string, create *channel.Create) (id string, result channel.Result, err error) {
	if create.Blockers, err = s.blockers(ctx, create); err != nil {
		return "", result, err
	}
	if id, result, err = s.claimDM(ctx, wanted, create); err != nil || !result.Changed {
		return id, result, err
	}
	now, err := s.blockers(ctx, create)
	for _, user := range create.Pair() {
		if blocks := slices.Contains(now, user); err == nil && blocks != slices.Contains(create.Blockers, user) {
			err = s.setBlock(ctx, create.Workspace, id, user, blocks)
		}
	}
	return id, result, err
}

func (s *Service) blockers(ctx context.Context, create *channel.Create) (users []string, _ error) {
	for i, user := range create.Pair() {
		blocks, err := s.People.Blocks(ctx, create.Workspace, user, create.Pair()[1-i])
		if err != nil {
			return nil, err
		}
		if blocks {
			users = append(users, user)
		}
	}
	return users, nil
}

// claimDM first claims an id for the pair, so that two users who open their DM at
// once create the same channel. A claim whose channel was never made is taken up by
// the next caller, and one on the id of some other or deleted channel is replaced.
func (s *Service) claimDM(ctx context.Context, wanted string, create *channel.Create) (id string, result channel.Result, err error) {
	name := claimOf(create.Workspace, create.Pair())
	claim, err := s.Backend.Get(ctx, name)
	for err == nil {
		if claim != nil {
			id = string(claim)
			result, err = s.create(ctx, id, create)
			if id == wanted || !protocol.HasCode(err, protocol.CodeConflict) {
				return id, result, err
			}
		}
		if err = create.Allowed(); err == nil {
			claim, err = s.Backend.Swap(ctx, name, claim, []byte(wanted))
		}
	}
	return "", result, fmt.Errorf("claim a dm: %w", err)
}

// BlockDM stops two users writing in their DM, if they have one, or lifts blocker's part
// in that. It is called once [People.Blocks] gives the new answer.
func (s *Service) BlockDM(ctx context.Context, workspace, blocker, blocked string, blocks bool) error {
	claim, err := s.Backend.Get(ctx, claimOf(workspace, []string{blocker, blocked}))
	if claim == nil {
		return err
	}
	return s.setBlock(ctx, workspace, string(claim), blocker, blocks)
}

func (s *Service) setBlock(ctx context.Context, workspace, id, blocker string, blocks bool) error {
	c := channel.System(workspace)
	c.User = blocker
	if _, err := s.Do(ctx, id, &channel.SetBlock{Caller: c, Blocks: blocks}); !protocol.HasCode(err, protocol.CodeNotAMember) {
		return err
	}
	return nil // the claim names no DM of theirs
}
