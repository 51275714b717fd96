package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gocql/gocql"
	"github.com/redis/go-redis/v9"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
)

const (
	// rounds is how often a cost is taken. The median leaves out work in the background.
	rounds = 9
	// mostGrowth is how far a cost may rise and still count as level.
	mostGrowth = 1.25
)

// meter reads a count that only rises.
type meter struct {
	unit string
	read func(context.Context) (int64, error)
}

// meters returns what counts the deployment's use of storage, its store first.
func (t *trial) meters() (_ []meter, closeAll func(), _ error) {
	if t.core == nil {
		return []meter{{"bytes written", func(context.Context) (int64, error) { return measure.BytesWritten(t.Cores[0].PID()) }}}, func() {}, nil
	}
	const setting = "DUNLIN_REDIS="
	at := slices.IndexFunc(t.core.Command.Env, func(pair string) bool { return strings.HasPrefix(pair, setting) })
	if at < 0 {
		return nil, nil, errors.New("the cores have no Redis")
	}
	options, err := redis.ParseURL(t.core.Command.Env[at][len(setting):])
	if err != nil {
		return nil, nil, err
	}
	cassandra, err := gocql.NewCluster(t.Cassandra...).CreateSession()
	if err != nil {
		return nil, nil, fmt.Errorf("connect to Cassandra: %w", err)
	}
	cache := redis.NewClient(options)
	return []meter{
		{"Cassandra requests", func(ctx context.Context) (int64, error) { return measure.CassandraRequests(ctx, cassandra) }},
		// Each round trip is one script. Redis's count of commands includes those inside it.
		{"Redis round trips", func(ctx context.Context) (calls int64, err error) {
			stats := cache.InfoMap(ctx, "commandstats")
			_, err = fmt.Sscanf(stats.Item("Commandstats", "cmdstat_eval"), "calls=%d", &calls)
			return calls, errors.Join(stats.Err(), err)
		}},
	}, func() { cassandra.Close(); _ = cache.Close() }, nil
}

// costOf returns the median cost of one of the things that do says it did. The meter's
// own reading is in it.
func (m meter) costOf(ctx context.Context, do func() (int, error)) (float64, error) {
	var costs []float64
	for range rounds {
		before, beforeErr := m.read(ctx)
		count, doErr := do()
		after, err := m.read(ctx)
		if err = errors.Join(beforeErr, doErr, err); err != nil {
			return 0, err
		}
		costs = append(costs, float64(after-before)/float64(count))
	}
	slices.Sort(costs)
	return costs[rounds/2], nil
}

func (t *trial) reportLevel(name string, cost, base float64) {
	t.report(name, fmt.Sprintf("%.1f, %.2f× the smallest", cost, cost/base), "no growth", cost <= mostGrowth*base)
}
