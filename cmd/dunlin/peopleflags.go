package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// peopleFlags has none of its own: presence uses the region's --redis.
type peopleFlags struct{}

func (*peopleFlags) configurePeople(_ context.Context, at *site, config *core.Config) error {
	if at.storage == nil || at.storage.Redis == "" {
		return nil
	}
	redis := at.storage.redis(at.region, at.logger.With("use", "presence"))
	link, err := rediscache.Dial(redis)
	if err != nil {
		return err
	}
	at.closers = append(at.closers, link.Close)
	config.Telemetry.Probes("redis", telemetry.Optional, link.Ping)
	config.People.Presence = presence.Redis{Link: link, Prefix: redis.Prefix}
	return nil
}
