package presence

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// redisLifetime is far longer than a sighting takes to reach the store.
	redisLifetime = time.Hour
	// redisStep is how many users one round trip is about.
	redisStep = 500
)

// Redis is a [Board] that a region's cores share. Each user has a sorted set of one
// member, because a score can be raised without a script.
type Redis struct {
	Link *rediscache.Link
	// Prefix starts every key.
	Prefix string
}

func (r Redis) key(workspace, user string) string {
	return r.Prefix + ":seen:" + workspace + "\x00" + user
}

// pipeline makes one round trip for each step of users.
func (r Redis) pipeline(ctx context.Context, users []string, queue func(context.Context, redis.Pipeliner, string)) error {
	for step := range slices.Chunk(users, redisStep) {
		answered := r.Link.Do(ctx, func(ctx context.Context, client redis.Cmdable) error {
			commands, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
				for _, user := range step {
					queue(ctx, pipe, user)
				}
				return nil
			})
			if !errors.Is(err, redis.Nil) {
				return err
			}
			for _, command := range commands { // a missing key may have hidden a failure
				if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) {
					return err
				}
			}
			return nil
		})
		if !answered {
			return protocol.Errorf(protocol.CodeUnavailable, "Redis did not answer")
		}
	}
	return nil
}

// Raise implements [Board].
func (r Redis) Raise(ctx context.Context, workspace string, seen Sightings) error {
	return r.pipeline(ctx, slices.Collect(maps.Keys(seen)), func(ctx context.Context, pipe redis.Pipeliner, user string) {
		// A score holds any TS of the next two centuries exactly.
		pipe.ZAddGT(ctx, r.key(workspace, user), redis.Z{Score: float64(seen[user]), Member: ""})
		pipe.Expire(ctx, r.key(workspace, user), redisLifetime)
	})
}

// Read implements [Board].
func (r Redis) Read(ctx context.Context, workspace string, users []string) (Sightings, error) {
	scores := make(map[string]*redis.FloatCmd, len(users))
	err := r.pipeline(ctx, users, func(ctx context.Context, pipe redis.Pipeliner, user string) {
		scores[user] = pipe.ZScore(ctx, r.key(workspace, user), "")
	})
	found := make(Sightings)
	for user, score := range scores {
		if score.Err() == nil {
			found[user] = protocol.TS(score.Val())
		}
	}
	return found, err
}
