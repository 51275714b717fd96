package slack

import (
	"testing"

	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
)

// A retryable error would have the import tried again for ever.
func FuzzArchive(f *testing.F) {
	f.Add(slacktest.Files{"x/channels.json": `[{"id":"C","name":"c"}]`, "x/users.json": `[{"id":"U1"}]`, "x/c/2020-01-01.json": oneMessage}.Zip())
	f.Fuzz(func(t *testing.T, zipped []byte) {
		if _, err := surveyed(t, zipped); err != nil && protocol.AsError(err).Retryable() {
			t.Errorf("a damaged zip gave %v", err)
		}
	})
}
