package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push"
	"github.com/dunlin-im/dunlin/protocol"
)

// PushConfig configures push.
type PushConfig = push.Providers

func (f *front) wirePush(_ context.Context, config Config) error {
	service, err := push.New(push.Config{
		Providers: config.Push, Chat: f.chat, Workspaces: f.workspaces, People: f.api.People, Presence: f.api.Presence, Peers: f.peers, Logger: config.Logger, Telemetry: config.Telemetry,
	})
	if err != nil {
		return err
	}
	f.api.Push = service
	f.api.People.Sessions = withDevices{f.api.People.Sessions, service, f.running}
	f.follow(f.shards.Consumer("push", service.Follow))
	f.closers = append(f.closers, service.Close)
	return nil
}

// withDevices ends a user's registrations for push along with their sessions.
type withDevices struct {
	people.Sessions
	push    *push.Service
	running context.Context
}

func (s withDevices) Dismiss(user people.ID, refusal func(protocol.Bearer) error) {
	s.Sessions.Dismiss(user, refusal)
	s.push.Dismiss(s.running, user, refusal)
}
