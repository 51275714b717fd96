// Package servicestest gives tests the real servers that a cluster depends on. On Linux
// they die with the test's process, even if that is killed.
//
// Cassandra takes seconds to start, so a package's tests share one, each in a keyspace of
// its own:
//
//	var shared servicestest.Shared
//
//	func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }
//
//	func TestJournal(t *testing.T) { hosts := shared.Cassandra(t).Addresses(); ... }
package servicestest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/services"
)

// patience bounds a start, which may include a download.
const patience = 10 * time.Minute

// Shared is a Cassandra and an S3 server, each started when a test first asks for it.
type Shared struct {
	mu        sync.Mutex // guards the fields below
	dir       string
	cassandra *services.Cassandra
	s3        *services.S3
}

// Run runs the tests, then removes the shared Cassandra. It returns the exit code.
func (s *Shared) Run(m *testing.M) int {
	code := m.Run()
	if err := s.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// Cassandra returns the shared node, serving. If an earlier test killed it, it is
// started again.
func (s *Shared) Cassandra(t testing.TB) *services.Cassandra {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx := bounded(t)
	var err error
	if s.cassandra == nil {
		// Each table of each test's keyspaces keeps a megabyte or so of the heap.
		s.cassandra, err = services.NewCassandra(ctx, services.Options{Dir: s.folder(t), Progress: t.Output()}, services.CassandraOptions{JVM: []string{"-Xmx2g"}})
		check(t, err)
	}
	check(t, s.cassandra.Start(ctx))
	return s.cassandra
}

// S3 returns the shared server, serving. A test makes buckets of its own there.
func (s *Shared) S3(t testing.TB) *services.S3 {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.s3 == nil {
		s3, err := services.NewS3(bounded(t), services.Options{Dir: s.folder(t), Progress: t.Output()})
		check(t, err)
		s.s3 = s3
		check(t, s3.Start(bounded(t)))
	}
	return s.s3
}

func (s *Shared) folder(t testing.TB) string {
	if s.dir == "" {
		var err error
		s.dir, err = os.MkdirTemp("", "dunlin-shared-") //nolint:usetesting // it outlives this test
		check(t, err)
	}
	return s.dir
}

// Close removes the shared servers and their data. A later test gets new ones.
func (s *Shared) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.cassandra != nil {
		err = s.cassandra.Kill()
	}
	if s.s3 != nil {
		err = errors.Join(err, s.s3.Kill())
	}
	err = errors.Join(err, os.RemoveAll(s.dir))
	s.cassandra, s.s3, s.dir = nil, nil, ""
	return err
}

// Cassandra starts a cluster for this test alone.
func Cassandra(t testing.TB, options services.CassandraOptions) *services.Cassandra {
	t.Helper()
	ctx := bounded(t)
	cassandra, err := services.NewCassandra(ctx, own(t), options)
	check(t, err)
	t.Cleanup(func() { check(t, cassandra.Kill()) })
	check(t, cassandra.Start(ctx))
	return cassandra
}

// Redis starts a server for this test alone, which takes milliseconds. The arguments
// are further settings, as redis-server takes them.
func Redis(t testing.TB, arguments ...string) *services.Redis {
	t.Helper()
	ctx := bounded(t)
	redis, err := services.NewRedis(ctx, own(t), arguments...)
	check(t, err)
	t.Cleanup(func() { check(t, redis.Kill()) })
	check(t, redis.Start(ctx))
	return redis
}

// Bucket is an empty bucket, and the server that has it.
type Bucket struct {
	*services.S3
	Bucket string
}

// S3 starts a server for this test alone, which takes about 2 s.
func S3(t testing.TB) Bucket {
	t.Helper()
	ctx := bounded(t)
	s3, err := services.NewS3(ctx, own(t))
	check(t, err)
	t.Cleanup(func() { check(t, s3.Kill()) })
	check(t, s3.Start(ctx))
	const name = "dunlin-test"
	check(t, s3.MakeBucket(ctx, name))
	return Bucket{S3: s3, Bucket: name}
}

// Kafka starts a broker for this test alone. The settings are further lines of its
// server.properties.
func Kafka(t testing.TB, settings ...string) *services.Kafka {
	t.Helper()
	ctx := bounded(t)
	kafka, err := services.NewKafka(ctx, own(t), settings...)
	check(t, err)
	t.Cleanup(func() { check(t, kafka.Kill()) })
	check(t, kafka.Start(ctx))
	return kafka
}

// Search starts a search server for this test alone.
func Search(t testing.TB, options services.SearchOptions) *services.Search {
	t.Helper()
	ctx := bounded(t)
	search, err := services.NewSearch(ctx, own(t), options)
	check(t, err)
	t.Cleanup(func() { check(t, search.Kill()) })
	check(t, search.Start(ctx))
	return search
}

func own(t testing.TB) services.Options {
	dir := t.TempDir()
	t.Cleanup(func() { check(t, services.RemoveOutside(dir)) })
	return services.Options{Dir: dir, Progress: t.Output()}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
