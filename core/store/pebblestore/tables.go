package pebblestore

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/internal/turns"
)

const tableSuffix = ".sst"

// tableFile is what a flush or compaction writes. Pebble never yields in one, so on a
// single processor chat would stall until it ended. If its share is too little, Pebble
// holds up writes, and it gets the rest.
type tableFile struct {
	vfs.File
	turn turns.Turn
}

func (f *tableFile) Write(p []byte) (int, error) {
	f.turn.PassInBackground()
	return f.File.Write(p)
}
