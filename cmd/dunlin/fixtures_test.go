package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/fixture"
)

func fixtureSets(t *testing.T) []string {
	sets, err := fixture.Sets("../../internal/fixture")
	if check(t, err); len(sets) == 0 {
		t.Fatal("there are no fixtures")
	}
	return sets
}

// inFixture works in a copy of a set's embedded part.
func inFixture(t *testing.T, set string) {
	inFreshFolder(t)
	check(t, os.CopyFS(".", os.DirFS(filepath.Join(set, fixture.Embedded))))
	check(t, os.Chmod(fixture.Data, 0o700))
	for name, value := range map[string]string{"DATA": fixture.Data, "LEDGER": fixture.Ledger, "RATE_LIMIT": "0", "TIERING_INTERVAL": "never"} {
		t.Setenv("DUNLIN_"+name, value)
	}
}

func TestFixturesOfEarlierReleasesOpenWhole(t *testing.T) {
	for _, set := range fixtureSets(t) {
		t.Run(filepath.Base(set)+" data", func(t *testing.T) {
			inFixture(t, set)
			url, stop := serve(t)
			check(t, fixture.Check(t.Context(), url, fixture.Answers))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var lag error
			if process.Poll(ctx, func() (bool, error) {
				lag = fixture.Check(t.Context(), url, fixture.SearchAnswers)
				return lag == nil, nil
			}) != nil {
				t.Error(lag)
			}
			check(t, fixture.CarryOn(t.Context(), url))
			succeed(t, "", "audit verify")
			succeed(t, "", "backup --out again")
			// An index that cannot be opened is rebuilt, and only the log tells.
			if log := stop(); strings.Contains(log, "damaged") || strings.Contains(log, `"level":"ERROR"`) {
				t.Errorf("the log is %s", log)
			}
		})
		t.Run(filepath.Base(set)+" backup", func(t *testing.T) {
			inFixture(t, set)
			check(t, os.RemoveAll(fixture.Data))
			succeed(t, "", "restore "+fixture.Backup)
			url, _ := serve(t)
			check(t, fixture.Check(t.Context(), url, fixture.RestoredAnswers))
			check(t, fixture.CarryOn(t.Context(), url))
		})
		t.Run(filepath.Base(set)+" export", func(t *testing.T) {
			inFixture(t, set)
			succeed(t, "", "verify "+fixture.Export)
		})
	}
}
