package chat

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// StartEdit replaces a message's content.
func (s *Service) StartEdit(c channel.Caller, ref protocol.MessageRef, request *protocol.EditRequest, replier shard.Replier) error {
	if err := cmp.Or(ref.Validate(), request.Validate()); err != nil {
		return err
	}
	edit := &channel.Edit{Caller: c, TS: ref.TS, Request: *request}
	if !s.needsScreening(c.Workspace, nil) {
		return s.enqueue(ref.ChannelID, edit, replier, nil)
	}
	return s.enqueue(ref.ChannelID, edit, replier, func(ctx context.Context) error { return s.screenEdit(ctx, ref, edit) })
}

// screenEdit shows the screens the whole message as it would be, and has just that stored.
func (s *Service) screenEdit(ctx context.Context, ref protocol.MessageRef, edit *channel.Edit) error {
	view, err := s.View(ctx, edit.Caller, ref.ChannelID)
	if err != nil {
		return err
	}
	m, err := s.messageIn(ctx, edit.Caller, view, ref.TS)
	if err != nil {
		return err
	}
	if err := edit.CheckEditor(m.UserID, m.ActorID); err != nil {
		return err
	}
	r := &edit.Request
	edit.Basis = new(int64(m.EditedTS))
	draft := &Draft{
		ChannelID: ref.ChannelID, Author: m.UserID, Editing: m.TS, ThreadTS: m.ThreadTS,
		Text: *cmp.Or(r.Text, &m.Text), Blocks: *cmp.Or(r.Blocks, &m.Blocks), Metadata: m.Metadata, Files: m.Files,
	}
	if r.Metadata != nil {
		draft.Metadata = r.Metadata
	}
	if err := s.screen(ctx, edit.Caller, view, draft); err != nil {
		return err
	}
	if *r = (protocol.EditRequest{Text: &draft.Text, Blocks: &draft.Blocks, Metadata: draft.Metadata}); len(r.Metadata) == 0 {
		r.Metadata = protocol.RawJSON("null")
	}
	return r.Validate()
}

// StartDelete hides a message.
func (s *Service) StartDelete(c channel.Caller, ref protocol.MessageRef, replier shard.Replier) error {
	return s.startChange(ref, &channel.Delete{Caller: c, TS: ref.TS}, replier)
}

// StartReact adds the caller's reaction to a message, or removes it.
func (s *Service) StartReact(c channel.Caller, ref protocol.MessageRef, emoji string, remove bool, replier shard.Replier) error {
	if err := protocol.CheckEmoji(emoji); err != nil {
		return err
	}
	return s.startChange(ref, &channel.React{Caller: c, TS: ref.TS, Emoji: emoji, Remove: remove}, replier)
}

// StartPin pins a message, or unpins it.
func (s *Service) StartPin(c channel.Caller, ref protocol.MessageRef, remove bool, replier shard.Replier) error {
	return s.startChange(ref, &channel.Pin{Caller: c, TS: ref.TS, Remove: remove}, replier)
}

func (s *Service) startChange(ref protocol.MessageRef, command channel.Command, replier shard.Replier) error {
	if err := ref.Validate(); err != nil {
		return err
	}
	return s.enqueue(ref.ChannelID, command, replier, nil)
}
