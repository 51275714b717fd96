package people

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

const profileRecord = "profile"

// storedProfile can be read as a [protocol.Profile] too, by one who may see what a hold keeps.
type storedProfile struct {
	protocol.Profile
	// Hidden is set once its user is erased.
	Hidden bool `json:"hidden,omitzero"`
}

func (s *Service) shownProfile(ctx context.Context, id ID) (protocol.Profile, error) {
	stored, err := Read[storedProfile](ctx, s.Chat.Backend, id.Record(profileRecord))
	if stored.Hidden {
		return protocol.Profile{}, err
	}
	return stored.Profile, err
}

// User returns a user with as much of their profile as the caller may see.
func (s *Service) User(ctx context.Context, c channel.Caller, user string) (*protocol.User, error) {
	if err := protocol.CheckID("the user's id", user); err != nil {
		return nil, err
	}
	profile, err := s.shownProfile(ctx, ID{c.Workspace, user})
	if !speaksFor(c, user) {
		profile.Email = ""
	}
	return &protocol.User{ID: user, Profile: profile}, err
}

// Users is [Service.User] for many.
func (s *Service) Users(ctx context.Context, c channel.Caller, wanted *protocol.UsersRequest) (*protocol.UserList, error) {
	if err := wanted.Validate(); err != nil {
		return nil, err
	}
	users, err := chat.Each(ctx, wanted.UserIDs, func(ctx context.Context, user string) (protocol.User, error) {
		found, err := s.User(ctx, c, user)
		return *found, err
	})
	return &protocol.UserList{Users: users}, err
}

// SetProfile replaces a user's profile.
func (s *Service) SetProfile(ctx context.Context, c channel.Caller, user string, wanted *protocol.Profile) (*protocol.User, error) {
	id, err := own(c, user, "profile")
	if err = cmp.Or(err, wanted.Validate()); err != nil {
		return nil, err
	}
	if wanted.Metadata.Kind() == 'n' {
		wanted.Metadata = nil
	}
	_, err = change(ctx, s, id.Record(profileRecord), func(p *protocol.Profile) error {
		*p = *wanted
		return nil
	})
	return &protocol.User{ID: user, Profile: *wanted}, err
}

// DisplayName returns the name in a user's profile, or else their id. It costs a read.
func (s *Service) DisplayName(ctx context.Context, id ID) (string, error) {
	profile, err := s.shownProfile(ctx, id)
	return cmp.Or(profile.Name, id.User), err
}
