package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// generatedIDChars of base32 make a collision, even among billions, unthinkable.
const generatedIDChars = 20

// CreateChannel creates a channel, or finds the one with the same id or pair.
func (s *Service) CreateChannel(ctx context.Context, c channel.Caller, request *protocol.CreateChannelRequest) (_ *protocol.Channel, created bool, _ error) {
	if err := request.Validate(); err != nil {
		return nil, false, err
	}
	create, err := channel.NewCreate(c, request)
	if err != nil {
		return nil, false, err
	}
	id := cmp.Or(request.ID, "c"+strings.ToLower(rand.Text()[:generatedIDChars]))
	var result channel.Result
	if create.Pair() != nil {
		id, result, err = s.openDM(ctx, c, id, create)
	} else if err = create.Allowed(); err == nil { // before a region is claimed for it
		result, err = s.create(ctx, id, create)
	}
	if err != nil {
		return nil, false, err
	}
	found, err := s.Channel(ctx, c, id)
	return found, result.Changed, err
}

func (s *Service) create(ctx context.Context, id string, create *channel.Create) (channel.Result, error) {
	if err := s.Backend.Place(ctx, store.ChannelID{Workspace: create.Workspace, ID: id}, create.Request.Region); err != nil {
		return channel.Result{}, err
	}
	return s.do(ctx, create.Caller, id, create)
}

// openDM first claims an id for the pair, so that two users who open their DM at
// once create the same channel. A claim whose channel was never made is taken up by
// the next caller, and one on the id of some other channel is replaced.
func (s *Service) openDM(ctx context.Context, c channel.Caller, wanted string, create *channel.Create) (id string, result channel.Result, err error) {
	name := store.RecordName{Workspace: c.Workspace, Group: "dm\n" + strings.Join(create.Pair(), "\n")}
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
