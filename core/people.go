package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/rest"
)

// PeopleConfig configures people.
type PeopleConfig struct {
	// Presence is what a region's cores share. Without it they ask each other.
	Presence presence.Board
}

// wirePeople leaves both services in f.api, for the features that are wired later.
func (f *front) wirePeople(_ context.Context, config Config) error {
	users := people.New(people.Config{Chat: f.chat, Workspaces: f.workspaces, Peers: f.peers, Sessions: f.sockets, Logger: config.Logger})
	tracker := presence.New(presence.Config{
		Shared: config.People.Presence, Chat: f.chat, People: users, Workspaces: f.workspaces, Peers: f.peers, Load: f.shards.Load, Logger: config.Logger,
	})
	users.OnPrivacy, f.chat.People = tracker.Review, people.ForChat{Service: users}
	f.api.PeopleServices = rest.PeopleServices{People: users, Presence: tracker, Sockets: f.sockets}
	f.sockets.People, f.sockets.Presence, f.sockets.Load, f.sockets.Calls = users, tracker, f.shards.Load, f.api
	f.sockets.Join(f.peers)
	for _, task := range append(tracker.Tasks(), users.KeepFresh) {
		f.run(task)
	}
	return nil
}
