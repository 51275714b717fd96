package socket

import (
	"testing"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

type noPeers struct{ peers.Peers }

func (noPeers) Handle(string, peers.Handler) {}

// The server has no store, so each refusal is also shown to cost no read.
func TestOverloadRefusesPresenceAndThenConnections(t *testing.T) {
	load := new(overload.Gauge)
	s := &Server{Load: load, Presence: presence.New(presence.Config{Load: load, Peers: noPeers{}})}
	wantShed := func(what string, err error) {
		t.Helper()
		if !protocol.HasCode(err, protocol.CodeOverloaded) || !protocol.AsError(err).Retryable() {
			t.Errorf("%s gave %v", what, err)
		}
	}
	watch := func(users ...string) error {
		return s.Presence.Replace(new(presence.Watch), &protocol.WatchFrame{UserIDs: users}, func() {})
	}
	load.Add(int(overload.Typing))
	if err := watch("bob"); err != nil {
		t.Errorf("presence is shed as early as typing: %v", err)
	}
	load.Add(int(overload.Presence - overload.Typing))
	wantShed("a watch", watch("bob"))
	_, err := s.Presence.Of(t.Context(), channel.Caller{}, "bob")
	wantShed("a read of presence", err)
	if err := watch(); err != nil {
		t.Errorf("ending a watch: %v", err)
	}
	load.Add(int(overload.Commands - overload.Presence))
	_, _, err = s.Admit(t.Context(), relay.Applicant{Hello: new(relay.Hello)})
	wantShed("a new connection", err)
}
