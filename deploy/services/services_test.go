//go:build linux || darwin

package services

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// bareMachine gives the test an empty cache, and no programs on its PATH.
func bareMachine(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(name, t.TempDir())
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	bareMachine(t)
	_, redisErr := Options{}.findRedis(t.Context())
	_, mavenErr := Options{}.fetchJars(t.Context(), "cassandra", CassandraVersion, cassandraPOM)
	_, javaErr := pickJava(t.Context(), []string{"java"})
	_, s3Err := NewS3(t.Context(), Options{})
	for want, err := range map[string]error{
		"missing Redis": redisErr, "missing Maven": mavenErr, "missing Java 17": javaErr, "missing SeaweedFS: install micromamba": s3Err,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJava17IsPickedFromAmongOthers(t *testing.T) {
	java := func(version string) string {
		path := filepath.Join(t.TempDir(), "java")
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho 'openjdk version \""+version+"\" 2025-04-15' >&2\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	later, right := java("25.0.1"), java("17.0.15")
	if got, err := pickJava(t.Context(), []string{later, right}); got != right {
		t.Errorf("picked %q, %v; want %q", got, err, right)
	}
	if _, err := pickJava(t.Context(), []string{later}); err == nil || !strings.Contains(err.Error(), "25.0.1") {
		t.Errorf("got %v, want the wrong version named", err)
	}
}

func TestAFetchIsRepeatedOnlyUntilOneFinishes(t *testing.T) {
	bareMachine(t)
	if _, err := (Options{}).cached(t.Context(), "server", func(dir string) error {
		return errors.Join(os.MkdirAll(filepath.Join(dir, "half"), 0o700), errors.New("the network went away"))
	}); err == nil {
		t.Fatal("a failed fetch passed")
	}
	var fetches atomic.Int64
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := (Options{}).cached(t.Context(), "server", func(dir string) error {
				fetches.Add(1)
				return os.MkdirAll(dir, 0o700)
			})
			if err != nil || exists(filepath.Join(dir, "half")) {
				t.Errorf("got %v, or what the failed fetch left", err)
			}
		})
	}
	callers.Wait()
	if fetches.Load() != 1 {
		t.Errorf("fetched %d times, want once", fetches.Load())
	}
}
