//go:build cluster

package rediscache

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func newWarmFixture(t *testing.T) (*fixture, *services.Redis) {
	server := servicestest.Redis(t)
	f := newFixture(t, Config{URL: server.URL()})
	f.warm("alice")
	return f, server
}

func TestProjectionsKeepTheCacheWarm(t *testing.T) {
	f, server := newWarmFixture(t)
	for _, member := range []*store.Member{joins("bob"), leaves("alice"), leaves("bob"), joins("alice")} {
		f.project(f.cache, "general", member)
		if !f.wantFresh("alice") {
			t.Errorf("after {%v}, the store was read", member)
		}
	}
	client := operator(t, server.Address)
	for _, key := range client.Keys(t.Context(), "*").Val() {
		if client.TTL(t.Context(), key).Val() <= 0 {
			t.Errorf("%q never expires", key)
		}
	}
}

func TestNothingStaleIsServed(t *testing.T) {
	for name, story := range map[string]func(*testing.T, *fixture, *services.Redis){
		"after a flush": func(t *testing.T, f *fixture, server *services.Redis) {
			check(t, server.Flush())
			f.project(f.cache, "general", leaves("alice"))
		},
		"after a restart from an old dump": func(t *testing.T, f *fixture, server *services.Redis) {
			check(t, operator(t, server.Address).Save(t.Context()).Err())
			f.project(f.cache, "general", leaves("alice"))
			check(t, server.Kill())
			check(t, server.Start(t.Context()))
		},
		"after a restart from an old dump and a projection": func(t *testing.T, f *fixture, server *services.Redis) {
			check(t, operator(t, server.Address).Save(t.Context()).Err())
			f.project(f.cache, "general", leaves("alice"))
			check(t, server.Kill())
			check(t, server.Start(t.Context()))
			f.project(f.cache, "random", joins("bob"))
		},
		"after a stall": func(t *testing.T, f *fixture, server *services.Redis) {
			check(t, server.Pause())
			f.project(f.cache, "general", leaves("alice"))
			f.project(f.cache, "random", joins("alice"))
			f.wantFresh("alice")
			check(t, server.Resume())
		},
		"after Redis refused a write": func(t *testing.T, f *fixture, server *services.Redis) {
			client := operator(t, server.Address)
			check(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
			f.project(f.cache, "general", leaves("alice"))
			check(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
		},
		"after another core owned the shard": func(_ *testing.T, f *fixture, _ *services.Redis) {
			f.takeOver(f.inner)
			f.project(f.inner, "general", leaves("alice"))
			f.takeOver(f.cache)
		},
		"after a move stored a channel that had been asked for": func(t *testing.T, f *fixture, _ *services.Redis) {
			check(t, f.inner.Project(t.Context(), 0, f.commit("random", joins("alice"))))
		},
		"after a projection overtook a fill": func(_ *testing.T, f *fixture, _ *services.Redis) {
			f.takeOver(f.cache)
			f.inner.afterSeats = func() { f.project(f.cache, "general", leaves("alice")) }
			_, err := f.cache.Seats(f.t.Context(), 0, "w", []string{"general"}, "alice")
			check(f.t, err)
		},
		"in the middle of a projection": func(_ *testing.T, f *fixture, _ *services.Redis) {
			f.inner.afterProject = func() error {
				f.wantFresh("bob")
				f.wantFresh("alice")
				return nil
			}
			f.project(f.cache, "general", leaves("alice"))
		},
		"after a projection failed though its rows landed": func(t *testing.T, f *fixture, _ *services.Redis) {
			p := f.commit("general", leaves("alice"))
			f.inner.afterProject = func() error { return store.ErrFailing }
			if err := f.cache.Project(t.Context(), 0, p); !errors.Is(err, store.ErrFailing) {
				t.Fatalf("Project = %v, want ErrFailing", err)
			}
			f.wantFresh("alice")
			check(t, f.cache.Project(t.Context(), 0, p))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, server := newWarmFixture(t)
			story(t, f, server)
			f.warm("alice")
			f.warm("bob")
		})
	}
}

func TestRandomEvictionsAndRollbacksAreHarmless(t *testing.T) {
	f, server := newWarmFixture(t)
	ctx, client, random := t.Context(), operator(t, server.Address), rand.New(rand.NewPCG(1, 1))
	const rollBack = `redis.call('FLUSHALL') for i = 1, #ARGV, 2 do redis.call('SET', ARGV[i], ARGV[i + 1]) end return 1`
	var saved []any
	hits := 0
	for range 3000 {
		user, channel := []string{"alice", "bob"}[random.IntN(2)], []string{"general", "random"}[random.IntN(2)]
		switch n := random.IntN(40); {
		case n < 8:
			f.project(f.cache, channel, &store.Member{UserId: user, Removed: n < 4})
		case n < 11:
			if keys := client.Keys(ctx, "*").Val(); len(keys) > 0 {
				slices.Sort(keys)
				check(t, client.Del(ctx, keys[random.IntN(len(keys))]).Err())
			}
		case n < 13:
			saved = nil
			for _, key := range client.Keys(ctx, string(f.cache.shard(0).snapshot().space)+"*").Val() {
				saved = append(saved, key, client.Get(ctx, key).Val())
			}
		case n < 15:
			check(t, client.Eval(ctx, rollBack, nil, saved...).Err())
		case f.wantFresh(user):
			hits++
		}
	}
	t.Logf("%d reads came from the cache", hits)
	f.warm("alice")
}

func TestRedisMayBeDownAtTheStart(t *testing.T) {
	server := servicestest.Redis(t)
	check(t, server.Kill())
	f := newFixture(t, Config{URL: server.URL()})
	if f.wantFresh("alice") {
		t.Error("a dead Redis answered")
	}
	check(t, server.Start(t.Context()))
	f.warm("alice")
}
