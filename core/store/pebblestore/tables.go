package pebblestore

import (
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/internal/turns"
)

const tableSuffix = ".sst"

// tableTurns give flushes and compactions a fifth of a full processor each. If that is too
// little, Pebble holds up writes, and they get all of it.
var tableTurns = turns.Plan{Shortest: time.Millisecond, Longest: 10 * time.Millisecond, Ratio: 0.25}

// tableFile is what a flush or compaction writes. Pebble never yields in one, so on a
// single processor chat would stall until it ended.
type tableFile struct {
	vfs.File
	turn turns.Turn
}

func (f *tableFile) Write(p []byte) (int, error) {
	f.turn.Pass(func(time.Duration) { runtime.Gosched() })
	return f.File.Write(p)
}
