package search

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const recordVersion = 1

// buildName is where a region keeps its build, and progressGroup each shard's progress.
var buildName = store.RecordName{Group: "search"}

const progressGroup = "search progress"

// build is the latest generation of a region's index, and how far it has come.
//
// Invariant: history is read for a generation only once Created is stored, and by then
// every writer sees that generation. So each event reaches it by one way or the other.
type build struct {
	Version int `json:"version"`
	// Generation is about when it was asked for, in microseconds. Zero is no build.
	Generation index.Generation `json:"generation"`
	Created    bool             `json:"created"`
	Done       bool             `json:"done"`
	// Repair says that until it is done, the live generation lacks some of history.
	Repair bool `json:"repair"`
	// Epoch and Analysis are those of the core that created it.
	Epoch    string `json:"epoch"`
	Analysis int    `json:"analysis"`
}

// next returns a build that supersedes b.
func (b build) next(repair bool) build {
	generation := max(index.Generation(time.Now().UnixMicro()), b.Generation+1)
	return build{Version: recordVersion, Generation: generation, Repair: repair || b.Repair && !b.Done}
}

// progress is how far one shard's history has been read for a generation.
type progress struct {
	Version    int              `json:"version"`
	Generation index.Generation `json:"generation"`
	Done       bool             `json:"done"`
	// Every channel up to After is indexed, and Next is through Seq.
	After    string `json:"after"`
	Next     string `json:"next"`
	Seq      uint64 `json:"seq"`
	Channels uint64 `json:"channels"`
	Messages uint64 `json:"messages"`
}

// decodeRecord gives the zero record for none.
func decodeRecord[T build | progress | debt](stored []byte) (record T, err error) {
	if stored == nil {
		return record, nil
	}
	var heading struct {
		Version int `json:"version"`
	}
	if err := protocol.Unmarshal(stored, &heading); err == nil && heading.Version > recordVersion {
		return record, store.ErrNewerFormat
	}
	if err := protocol.Unmarshal(stored, &record); err != nil {
		return record, fmt.Errorf("decode a record of the search index: %w", err)
	}
	return record, nil
}

func readBuild(ctx context.Context, registry store.Registry) (build, error) {
	stored, err := registry.Get(ctx, buildName)
	if err != nil {
		return build{}, err
	}
	return decodeRecord[build](stored)
}

func updateBuild(ctx context.Context, registry store.Registry, edit func(build) build) error {
	_, err := store.Update(ctx, registry, buildName, func(stored []byte) ([]byte, error) {
		b, err := decodeRecord[build](stored)
		if err != nil {
			return nil, err
		}
		return protocol.Marshal(edit(b))
	})
	return err
}

// Rebuild returns nil once a region's index is bound to be rebuilt from history as it
// now is. It is for when events were lost on their way to the index.
func Rebuild(ctx context.Context, registry store.Registry) error {
	return updateBuild(ctx, registry, func(b build) build {
		if b.Generation != 0 && !b.Created {
			b.Repair = true
			return b
		}
		return b.next(true)
	})
}

// readProgress returns each shard's progress in a generation.
func readProgress(ctx context.Context, registry store.Registry, g index.Generation, shards int) ([]progress, error) {
	entries, err := registry.List(ctx, store.RecordName{Group: progressGroup}, shards)
	if err != nil {
		return nil, err
	}
	all := make([]progress, shards)
	for _, entry := range entries {
		p, err := decodeRecord[progress](entry.Value)
		if err != nil {
			return nil, err
		}
		if number, err := strconv.Atoi(string(entry.Name)); err == nil && number < shards && p.Generation == g {
			all[number] = p
		}
	}
	return all, nil
}

// saveProgress may be undone by a crash or an earlier owner, which only repeats some work.
func saveProgress(ctx context.Context, registry store.Registry, shard int, p progress) error {
	p.Version = recordVersion
	value, err := protocol.Marshal(p)
	if err != nil {
		return err
	}
	return registry.Put(ctx, store.RecordName{Group: progressGroup, Name: strconv.Itoa(shard)}, value)
}
