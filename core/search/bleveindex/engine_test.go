package bleveindex_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/core/search/bleveindex"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
)

func open(t *testing.T, dir string) *bleveindex.Engine {
	engine := bleveindex.New(dir, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	searchtest.Run(t, func(t *testing.T) searchtest.Subject {
		t.Parallel()
		return searchtest.Subject{Engine: open(t, t.TempDir())}
	})
}

func TestReopenKeepsAWholeIndexAndDiscardsADamagedOne(t *testing.T) {
	t.Parallel()
	docs := searchtest.Documents(searchtest.Generated(1, 150))
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	for name, tt := range map[string]struct {
		files  string
		damage func([]byte) []byte // nil deletes
	}{
		"whole":               {files: "none"},
		"a flipped bit":       {"*.zap", flip},
		"short segments":      {"*.zap", halve},
		"missing segments":    {"*.zap", nil},
		"a missing catalogue": {"root.bolt", nil},
		"a short catalogue":   {"root.bolt", func(data []byte) []byte { return data[:2*os.Getpagesize()] }},
		"a blank catalogue":   {"root.bolt", func(data []byte) []byte { return make([]byte, len(data)) }},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := t.Context(), t.TempDir()
			engine := open(t, dir)
			must(t, errors.Join(engine.Create(ctx, 7), engine.Promote(ctx, 7)))
			for batch := range slices.Chunk(docs, 10) {
				must(t, engine.Write(ctx, 7, batch))
			}
			must(t, engine.Close())
			files, _ := filepath.Glob(filepath.Join(dir, "7", tt.files))
			for _, file := range files {
				data, err := os.ReadFile(file)
				must(t, errors.Join(err, os.Remove(file)))
				if tt.damage != nil {
					must(t, os.WriteFile(file, tt.damage(data), 0o600))
				}
			}
			result, err := open(t, dir).Search(ctx, &index.Request{Workspace: docs[0].Workspace, Query: index.All{}, Limit: 1})
			if whole := name == "whole"; whole && (err != nil || result.Total != len(docs)) || !whole && !errors.Is(err, index.ErrNoGeneration) {
				t.Errorf("Search = %+v, %v", result, err)
			}
		})
	}
}
