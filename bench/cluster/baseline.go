package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
)

const baselineKeyspace = "bench_baseline"

// baseline measures what a gapless sequence costs without group commit: one
// conditional insert a message, from as many goroutines as there are senders.
func (b *bench) baseline(ctx context.Context) error {
	session, err := b.openCassandra()
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range []string{
		`CREATE KEYSPACE ` + baselineKeyspace + ` WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}`,
		`CREATE TABLE ` + baselineKeyspace + `.messages (channel int, seq bigint, text text, PRIMARY KEY (channel, seq))`,
	} {
		if err := session.Query(statement).WithContext(ctx).Exec(); err != nil {
			return fmt.Errorf("create the schema: %w", err)
		}
	}

	var (
		inserted, retries atomic.Int64
		stopping          atomic.Bool
		w                 window
	)
	group, running := errgroup.WithContext(ctx)
	for channel := range b.senders {
		group.Go(func() error {
			for seq := uint64(1); !stopping.Load(); seq++ {
				if err := insertOnce(running, session, channel, seq, &retries); err != nil {
					return err
				}
				inserted.Add(1)
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		defer stopping.Store(true)
		if err = command.Sleep(running, b.warmUp); err == nil {
			w, err = b.measureWindow(running, &inserted, nil)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	b.baselineRate = w.rate()
	b.report("baseline", "%.0f conditional inserts a second from %d goroutines; %d retries after timeouts", w.rate(), b.senders, retries.Load())
	b.reportWindow(w)
	// Otherwise the node would flush and compact these rows while Dunlin is measured.
	return session.Query(`DROP KEYSPACE ` + baselineKeyspace).WithContext(ctx).Exec()
}

// insertOnce repeats an insert whose outcome is unknown. A repeat may find its own row.
func insertOnce(ctx context.Context, session *gocql.Session, channel int, seq uint64, retries *atomic.Int64) error {
	const insert = `INSERT INTO ` + baselineKeyspace + `.messages (channel, seq, text) VALUES (?, ?, ?) IF NOT EXISTS`
	text := appendText(make([]byte, 0, textBytes), seq, time.Duration(channel))
	for repeated := false; ; repeated = true {
		applied, err := session.Query(insert, channel, int64(seq), text).WithContext(ctx).ScanCAS(nil, nil, nil)
		switch {
		case isTimeout(err):
			retries.Add(1)
		case err != nil:
			return fmt.Errorf("insert: %w", err)
		case !applied && !repeated:
			return fmt.Errorf("seq %d of partition %d was taken", seq, channel)
		default:
			return nil
		}
	}
}

func isTimeout(err error) bool {
	_, write := errors.AsType[*gocql.RequestErrWriteTimeout](err)
	_, read := errors.AsType[*gocql.RequestErrReadTimeout](err)
	return write || read || errors.Is(err, gocql.ErrTimeoutNoResponse)
}
