package chat

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// StartSend queues a message without blocking, behind the caller's earlier commands in
// its channel. Unless it returns an error, replier is told the outcome. The other Start
// methods do likewise.
func (s *Service) StartSend(c channel.Caller, send *protocol.SendRequest, replier shard.Replier) error {
	if err := send.Validate(); err != nil {
		return err
	}
	post := &channel.Post{Caller: c, Request: send}
	screened := s.needsScreening(c.Workspace, send.Files)
	doubted := send.AsUser != "" && !s.People.KnownEnabled(c.Workspace, send.AsUser)
	if !screened && !doubted {
		return s.enqueue(send.ChannelID, post, replier, nil)
	}
	return s.enqueue(send.ChannelID, post, replier, func(ctx context.Context) (err error) {
		if doubted {
			err = s.checkAuthorEnabled(ctx, post)
		}
		if screened && err == nil {
			err = s.screenPost(ctx, post)
		}
		return err
	})
}

// checkAuthorEnabled does not answer user_disabled, which tells a client to stop altogether.
func (s *Service) checkAuthorEnabled(ctx context.Context, post *channel.Post) error {
	if err := post.CheckAuthor(); err != nil {
		return err
	}
	disabled, err := s.People.Disabled(ctx, post.Workspace, []string{post.Author()})
	if disabled[post.Author()] {
		return protocol.Errorf(protocol.CodeForbidden, "as_user names %q, whom an admin has disabled", post.Author())
	}
	return err
}

func (s *Service) screenPost(ctx context.Context, post *channel.Post) error {
	send := *post.Request
	view, err := s.viewWith(ctx, post.Caller, send.ChannelID, channel.Query{Brief: true})
	if err = cmp.Or(err, post.CheckAuthor()); err != nil {
		return err
	}
	if view.Member == nil && !post.Role.ManagesChannels() {
		return channel.NotAMember(post.User, send.ChannelID)
	}
	draft := &Draft{
		ChannelID: send.ChannelID, Author: post.Author(), ThreadTS: send.ThreadTS, IdempotencyKey: send.IdempotencyKey,
		Text: send.Text, Blocks: send.Blocks, Metadata: send.Metadata, FileIDs: send.Files,
	}
	if err := s.screen(ctx, post.Caller, view, draft); err != nil {
		return err
	}
	if len(draft.Files) != len(send.Files) {
		return protocol.Errorf(protocol.CodeInvalidArgument, "this server stores no files")
	}
	send.Text, send.Blocks, send.Metadata, post.Request = draft.Text, draft.Blocks, draft.Metadata, &send
	for _, file := range draft.Files {
		post.Files = append(post.Files, channel.StoredFile(file))
	}
	return send.Validate()
}

// Send stores a message.
func (s *Service) Send(ctx context.Context, c channel.Caller, send *protocol.SendRequest) (*protocol.Sent, error) {
	result, err := Await(ctx, func(replier shard.Replier) error { return s.StartSend(c, send, replier) })
	return &protocol.Sent{ChannelID: send.ChannelID, Seq: result.Seq, TS: result.TS}, err
}

// StartTyping tells a channel's other members that the caller is typing.
func (s *Service) StartTyping(c channel.Caller, channelID string, thread protocol.TS, replier shard.Replier) error {
	if err := protocol.CheckChannelID("channel_id", channelID); err != nil {
		return err
	}
	if s.Load.Sheds(overload.Typing) {
		return overload.Refusal()
	}
	return s.enqueue(channelID, &channel.Typing{Caller: c, ThreadTS: thread}, replier, nil)
}
