package files

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
)

// Screen is the [chat.Screen] that attaches a send's files.
type Screen struct{ Files *Service }

// Applies implements [chat.Screen].
func (Screen) Applies(_ string, fileIDs []string) bool { return len(fileIDs) > 0 }

// Screen implements [chat.Screen].
func (s Screen) Screen(ctx context.Context, c channel.Caller, view *channel.View, draft *chat.Draft) (err error) {
	for _, id := range view.Marks.GetDoomed().GetFileIds() {
		if slices.Contains(draft.FileIDs, id) {
			return NotFound(id)
		}
	}
	draft.Files, err = s.Files.claim(ctx, c, view.ID, draft.FileIDs)
	return err
}
