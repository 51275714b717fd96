package people

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// restriction is what admins have decided about one user. Few users have one, and each
// of the workspace's regions keeps a copy of them all.
type restriction struct {
	Revision uint64      `json:"revision"`
	Disabled protocol.TS `json:"disabled,omitzero"`
	// Revoked is the lowest iat that is accepted, in Unix seconds.
	Revoked int64 `json:"revoked,omitzero"`
}

func restrictionName(id ID) store.RecordName {
	return store.RecordName{Workspace: id.Workspace, Group: "restrictions", Name: id.User}
}

func (r restriction) refusal(bearer protocol.Bearer) error {
	switch {
	case r.Disabled != 0:
		return protocol.Errorf(protocol.CodeUserDisabled, "an admin has disabled this user")
	case r.Revoked == 0 || bearer.IssuedAt >= r.Revoked:
		return nil
	case bearer.IssuedAt == 0:
		return protocol.Errorf(protocol.CodeTokenRevoked, "this user's tokens were revoked, so a new one needs an iat claim to show that it is later")
	}
	return protocol.Errorf(protocol.CodeTokenRevoked, "this user's tokens from before %s were revoked", time.Unix(r.Revoked, 0).UTC().Format(time.RFC3339))
}

func (r restriction) public(user string) protocol.Standing {
	return protocol.Standing{UserID: user, Disabled: r.Disabled != 0, DisabledTS: r.Disabled, RevokedTS: protocol.TSOf(time.Unix(r.Revoked, 0))}
}

// Standing returns what admins have decided about a user. Like the other methods of
// this file, it leaves the check of the caller's role to its route.
func (s *Service) Standing(ctx context.Context, c channel.Caller, user string) (*protocol.Standing, error) {
	if err := protocol.CheckID("the user's id", user); err != nil {
		return nil, err
	}
	r, err := Read[restriction](ctx, s.Chat.Backend, restrictionName(ID{c.Workspace, user}))
	return new(r.public(user)), err
}

// DisabledUsers returns a page of the disabled users.
func (s *Service) DisabledUsers(ctx context.Context, c channel.Caller, page chat.Page) (*protocol.StandingPage, error) {
	found, paging, err := pageOf(ctx, s, restrictionName(ID{Workspace: c.Workspace}), page, func(r restriction) bool { return r.Disabled != 0 })
	result := &protocol.StandingPage{Paging: paging}
	for _, record := range found {
		result.Users = append(result.Users, record.value.public(record.name))
	}
	return result, err
}

// Disable refuses a user's every token, and ends their sessions.
func (s *Service) Disable(ctx context.Context, c channel.Caller, user string) (*protocol.Standing, error) {
	if user == c.User {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "an admin cannot disable themselves")
	}
	return s.restrict(ctx, ID{c.Workspace, user}, func(r *restriction) { r.Disabled = cmp.Or(r.Disabled, s.now()) })
}

// Enable undoes Disable.
func (s *Service) Enable(ctx context.Context, c channel.Caller, user string) (*protocol.Standing, error) {
	return s.restrict(ctx, ID{c.Workspace, user}, func(r *restriction) { r.Disabled = 0 })
}

// Revoke refuses the tokens that a user has now, and ends their sessions. An iat is in
// whole seconds, so it waits for the next: a token from before the call is then always
// on one side of the line, and a token from after it on the other. It goes by the real
// clock, as all checks of tokens do.
func (s *Service) Revoke(ctx context.Context, c channel.Caller, user string) (*protocol.Standing, error) {
	line := time.Now().Unix() + 1
	select {
	case <-time.After(time.Until(time.Unix(line, 0))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return s.restrict(ctx, ID{c.Workspace, user}, func(r *restriction) { r.Revoked = max(r.Revoked, line) })
}

func (s *Service) restrict(ctx context.Context, id ID, edit func(*restriction)) (*protocol.Standing, error) {
	if err := protocol.CheckID("the user's id", id.User); err != nil {
		return nil, err
	}
	r, err := change(ctx, s, restrictionName(id), func(r *restriction) error {
		r.Revision++
		edit(r)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("store a user's standing: %w", err)
	}
	err = s.announceRestriction(ctx, id, r)
	standing := r.public(id.User)
	for _, region := range s.awayRegions(s.Workspaces.Cached(id.Workspace)) {
		if s.copyTo(ctx, region, id, r) != nil {
			standing.MissingRegions = append(standing.MissingRegions, region)
		}
	}
	return &standing, err
}
