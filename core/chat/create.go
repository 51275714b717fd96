package chat

import (
	"cmp"
	"context"
	"crypto/rand"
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
		id, result, err = s.openDM(ctx, id, create)
	} else if err = create.Allowed(); err == nil { // before a region is claimed for it
		if create.Members, err = s.withoutBlockers(ctx, c, create.Members); err == nil {
			result, err = s.create(ctx, id, create)
		}
	}
	if err != nil {
		return nil, false, err
	}
	found, err := s.Channel(ctx, c, id)
	if err == nil && found.Hidden {
		found, err = s.SetPreferences(ctx, c, id, &protocol.PreferencesUpdate{Hidden: new(false)})
	}
	return found, result.Changed, err
}

func (s *Service) create(ctx context.Context, id string, create *channel.Create) (channel.Result, error) {
	if err := s.Backend.Place(ctx, store.ChannelID{Workspace: create.Workspace, ID: id}, create.Request.Region); err != nil {
		return channel.Result{}, err
	}
	return s.Do(ctx, id, create)
}
