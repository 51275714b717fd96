//go:build cluster

package bleveindex_test

import (
	"testing"

	"github.com/dunlin-im/dunlin/core/search/searchtest"
)

func TestRealLogGivesTheHitsOfAScan(t *testing.T) {
	must(t, searchtest.EqualsScan(t.Context(), searchtest.Subject{Engine: open(t, t.TempDir())}, searchtest.LogFromEnvironment(t), 500))
}
