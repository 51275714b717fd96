package cassandrastore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/wake"
)

const (
	// attempts bounds the tries of one request. Every statement here can be repeated.
	attempts = 3
	// closeTimeout bounds the wait for a session to close.
	closeTimeout = 5 * time.Second
)

// client is a session that outlives outages.
type client struct {
	config      Config
	session     atomic.Pointer[gocql.Session]
	requests    atomic.Uint64
	unreachable atomic.Bool
	lost        chan struct{} // capacity 1: a request found no connection
	stop        context.CancelFunc
	keeper      sync.WaitGroup
}

func connect(ctx context.Context, config Config) (*client, error) {
	c := &client{config: config, lost: make(chan struct{}, 1)}
	session, err := c.newSession()
	// A keyspace that another core is creating is listed a moment before it can be used.
	for attempt := 1; err != nil && attempt < attempts && pause(ctx); attempt++ {
		session, err = c.newSession()
	}
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	c.session.Store(session)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.keeper.Go(func() { c.keepConnected(ctx) })
	return c, nil
}

func (c *client) newSession() (*gocql.Session, error) {
	cluster := c.config.cluster(newRouter(c.config.Datacenter))
	cluster.Keyspace = c.config.Keyspace
	// A coordinator elsewhere would run LOCAL_SERIAL among other replicas.
	cluster.HostFilter = gocql.DataCentreHostFilter(c.config.Datacenter)
	return cluster.CreateSession()
}

func (c *client) close() {
	c.stop()
	c.keeper.Wait()
	closeSession(c.session.Load())
}

// closeSession does not wait for ever, because the driver's Close deadlocks if it meets
// a refresh of the ring. The connections are closed before that point.
func closeSession(session *gocql.Session) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		session.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

func (c *client) keepConnected(ctx context.Context) {
	for {
		select {
		case <-c.lost:
		case <-ctx.Done():
			return
		}
		for err := c.reconnect(ctx); err != nil; err = c.reconnect(ctx) {
			if !c.unreachable.Swap(true) && ctx.Err() == nil {
				c.config.Logger.Error("no Cassandra node can be reached", "error", err)
			}
			if !pause(ctx) {
				return
			}
		}
		if c.unreachable.Swap(false) {
			c.config.Logger.Info("Cassandra can be reached again")
		}
	}
}

// pause waits between tries to connect, and reports whether to make another.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(reconnectInterval):
		return true
	case <-ctx.Done():
		return false
	}
}

// reconnect replaces the session unless it has recovered: a session that has lost
// every node does not always find them again.
func (c *client) reconnect(ctx context.Context) error {
	old := c.session.Load()
	err := old.Query(`SELECT key FROM system.local`).Consistency(gocql.LocalOne).WithContext(ctx).Exec()
	if err == nil || ctx.Err() != nil {
		return err
	}
	fresh, err := c.newSession()
	if err != nil {
		return err
	}
	c.session.Store(fresh)
	c.keeper.Go(func() { closeSession(old) })
	return nil
}

// do makes one request about a partition. request may run again after it fails, and
// then reaches another node if the first was silent.
func (c *client) do(ctx context.Context, partition key, request func(context.Context, *gocql.Session) error) error {
	ctx = towards(ctx, partition)
	for attempt := 1; ; attempt++ {
		c.requests.Add(1)
		err := request(ctx, c.session.Load())
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, gocql.ErrNoConnections):
			wake.Poke(c.lost)
		case attempt < attempts && !isRefusal(err):
			continue
		}
		return fmt.Errorf("%w: Cassandra: %w", store.ErrFailing, err)
	}
}

// isRefusal reports whether every node would answer a request with the same error.
func isRefusal(err error) bool {
	return hasCode(err, gocql.ErrCodeSyntax, gocql.ErrCodeInvalid, gocql.ErrCodeUnauthorized)
}

func hasCode(err error, codes ...int) bool {
	answer, ok := errors.AsType[gocql.RequestError](err)
	return ok && slices.Contains(codes, answer.Code())
}

// conditional runs a statement with an IF, and returns what column holds afterwards,
// which is value if the statement applied.
func (c *client) conditional(ctx context.Context, partition key, column string, value []byte, statement string, args ...any) (stored []byte, err error) {
	err = c.do(ctx, partition, func(ctx context.Context, session *gocql.Session) error {
		// The columns depend on the outcome. MapScanCAS would panic on a failed scan.
		rows, result := session.Query(statement, args...).WithContext(ctx).NoSkipMetadata().Iter(), make(map[string]any)
		rows.MapScan(result)
		if err := rows.Close(); err != nil {
			return err
		}
		applied, ok := result["[applied]"].(bool)
		if !ok {
			return errors.New("a conditional write returned no outcome")
		}
		if stored, _ = result[column].([]byte); applied {
			stored = value
		}
		return nil
	})
	return stored, err
}
