//go:build cluster

package e2e

import (
	"testing"

	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestPresenceOutlastsItsRedis(t *testing.T) {
	var redis *services.Redis
	s := newServer(t, func(s *server) deployment {
		redis = servicestest.Redis(t)
		s.configure = presenceAt(s, redis.URL())
		return clusterInMemory(s)
	})
	s.create(protocol.KindPrivate, "c", "alice", "bob")
	// They are served by cores in different regions.
	alice, bob := s.member("alice"), s.secondEdge().member("bob")
	d := alice.dial()
	d.watch("bob")
	comesAndGoes := func(when string) {
		t.Helper()
		bob.say("c", when)
		if got := d.nextPresence(); !got[0].Online || !alice.presenceOf("bob").Online {
			t.Fatalf("%s, bob is not online: %+v", when, got)
		}
		s.stepClock(protocol.OnlineFor)
		if got := d.nextPresence(); got[0].Online || alice.presenceOf("bob") != got[0] {
			t.Fatalf("%s, bob has not gone: %+v", when, got)
		}
	}
	comesAndGoes("at first")
	if must(redis.CountKeys())(t) == 0 {
		t.Error("Redis holds nothing")
	}
	check(t, redis.Flush())
	comesAndGoes("after a wipe")
	check(t, redis.Pause())
	comesAndGoes("while Redis hangs")
	check(t, redis.Kill())
	comesAndGoes("while Redis is down")
}
