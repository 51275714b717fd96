package people

import (
	"context"
	"fmt"
)

// ForChat is the service as a chat.People.
type ForChat struct{ *Service }

// Blocks implements chat.People.
func (s ForChat) Blocks(ctx context.Context, workspace, blocker, blocked string) (bool, error) {
	person, err := s.Get(ctx, ID{workspace, blocker})
	if err != nil {
		return false, err
	}
	return person.Blocks(blocked)
}

// Blockers implements chat.People.
func (s ForChat) Blockers(ctx context.Context, workspace string, users []string, blocked string) (map[string]bool, error) {
	blockers := make(map[string]bool, len(users))
	for _, user := range users {
		blockers[user] = false
	}
	for record, err := range list[bool](ctx, s.Chat.Backend, blockerName(ID{Workspace: workspace}, blocked)) {
		if err != nil {
			return nil, fmt.Errorf("list a user's blockers: %w", err)
		}
		if _, asked := blockers[record.name]; asked {
			blockers[record.name] = true
		}
	}
	return blockers, nil
}

// KnownEnabled implements chat.People.
func (s ForChat) KnownEnabled(workspace, user string) bool {
	person := s.Cached(ID{workspace, user})
	return person != nil && !person.Disabled()
}

// Disabled implements chat.People.
func (s ForChat) Disabled(ctx context.Context, workspace string, users []string) (map[string]bool, error) {
	all, err := s.All(ctx, workspace, users)
	if err != nil {
		return nil, err
	}
	disabled := make(map[string]bool)
	for i, person := range all {
		disabled[users[i]] = person.Disabled()
	}
	return disabled, nil
}

// Devices implements chat.People.
func (s ForChat) Devices(ctx context.Context, workspace, user string) ([]string, error) {
	return s.KnownDevices(ctx, ID{workspace, user})
}
