package bleveindex

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/dunlin-im/dunlin/core/search/index"
)

func TestCompactRewritesALoneSegment(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	engine := New(dir, slog.New(slog.DiscardHandler))
	defer engine.Close()
	holds := func(word string) (found bool) {
		paths, _ := filepath.Glob(filepath.Join(dir, "1", "*"))
		for _, path := range paths {
			content, _ := os.ReadFile(path) // one that has just gone holds nothing
			found = found || bytes.Contains(content, []byte(word))
		}
		return found
	}
	document := func(channel, word string) index.Document {
		return index.Document{Key: index.Key{Workspace: "w", Channel: channel, Seq: 1, TS: 1}, Version: 1, Terms: index.Join(word), Tags: index.Join("tag")}
	}
	err := errors.Join(
		engine.Create(ctx, 1),
		engine.Write(ctx, 1, []index.Document{document("a", "quokka"), document("b", "heron")}),
		engine.Drop(ctx, 1, []index.Span{{Workspace: "w", Channel: "a", Through: 1}}),
	)
	if err != nil || !holds("quokka") {
		t.Fatalf("the dropped word should linger at first (%v)", err)
	}
	if err := engine.Compact(ctx, 1); err != nil || holds("quokka") || !holds("heron") {
		t.Errorf("after Compact (%v), the files hold the dropped word or lack the other", err)
	}
}
