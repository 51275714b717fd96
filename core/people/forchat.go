package people

import (
	"context"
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
