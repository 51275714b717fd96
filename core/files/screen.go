package files

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// Screen is the [chat.Screen] that attaches a send's files.
type Screen struct {
	Files   *Service
	Backend chat.Backend
}

// Applies implements [chat.Screen].
func (Screen) Applies(_ string, fileIDs []string) bool { return len(fileIDs) > 0 }

// Screen implements [chat.Screen].
func (s Screen) Screen(ctx context.Context, c channel.Caller, view *channel.View, draft *chat.Draft) (err error) {
	doomed := view.Marks.GetDoomed().GetFileIds()
	if i := slices.IndexFunc(draft.FileIDs, func(id string) bool { return slices.Contains(doomed, id) }); i >= 0 {
		err = NotFound(draft.FileIDs[i])
	} else {
		draft.Files, err = s.Files.claim(ctx, c, view.ID, draft.FileIDs)
	}
	if !protocol.HasCode(err, protocol.CodeNotFound) {
		return err
	}
	// A message can be destroyed, with its files, before its sender has had the answer.
	switch failure := s.findFirstTry(ctx, c, view, draft); {
	case failure == nil:
		draft.Files = make([]protocol.File, len(draft.FileIDs)) // never stored: the channel answers from the key
		return nil
	case protocol.HasCode(failure, protocol.CodeOutOfOrder):
		return err
	default:
		return failure
	}
}

// findFirstTry returns nil if the channel has stored this send before, and out_of_order
// if it has not. It asks with a send that must follow itself, and so stores nothing.
func (s Screen) findFirstTry(ctx context.Context, c channel.Caller, view *channel.View, draft *chat.Draft) error {
	probe := &channel.Post{Caller: c, Request: &protocol.SendRequest{ChannelID: draft.ChannelID, AsUser: draft.Author, IdempotencyKey: draft.IdempotencyKey}}
	if probe.Request.AfterKey = probe.Keys().Own; probe.Request.AfterKey == "" {
		return protocol.Errorf(protocol.CodeOutOfOrder, "the send has no key")
	}
	_, err := chat.Await(ctx, func(replier shard.Replier) error {
		return s.Backend.Submit(&shard.Request{Channel: view.ID, Command: probe, Replier: replier})
	})
	return err
}
