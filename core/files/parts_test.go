package files

import (
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestAnUploadHasABoundedNumberOfParts(t *testing.T) {
	f := newFixture(t)
	started, err := f.begin(t.Context(), alice, "", 8, 8)
	check(t, err)
	next := started.record
	next.Parts = make([]object, maxParts-1)
	check(t, f.addPart(t.Context(), started.ref, &next, strings.NewReader("a")))
	wantCode(t, f.addPart(t.Context(), started.ref, &next, strings.NewReader("b")), protocol.CodeTooLarge)
}
