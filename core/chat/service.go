// Package chat is what a caller can do, whichever way the request came. REST and
// the socket only decode, call it and encode.
//
// Invariant: every method works inside its caller's workspace, which comes from the
// token and from nowhere else.
package chat

import (
	"context"
	"log/slog"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Service carries out requests.
type Service struct {
	Backend Backend
	Now     func() time.Time
	Logger  *slog.Logger
}

func (s *Service) history() history.Reader { return history.Reader{Store: s.Backend} }

// Refusal returns what a client is told of an error.
func (s *Service) Refusal(err error) *protocol.Error { return shard.Explain(s.Logger, err) }

func request(c channel.Caller, channelID string, command channel.Command, replier shard.Replier) *shard.Request {
	return &shard.Request{Channel: store.ChannelID{Workspace: c.Workspace, ID: channelID}, Command: command, Replier: replier}
}

// do runs a command and waits for its outcome.
func (s *Service) do(ctx context.Context, c channel.Caller, channelID string, command channel.Command) (channel.Result, error) {
	if err := protocol.CheckChannelID("the channel's id", channelID); err != nil {
		return channel.Result{}, err
	}
	waiter := shard.NewWaiter()
	r := request(c, channelID, command, waiter)
	r.Abandoned = ctx.Done()
	if err := s.Backend.Submit(r); err != nil {
		return channel.Result{}, err
	}
	return waiter.Wait(ctx)
}

// view returns a view of a channel that the caller may read.
func (s *Service) view(ctx context.Context, c channel.Caller, channelID string, withMembers bool) (*channel.View, error) {
	if err := protocol.CheckChannelID("the channel's id", channelID); err != nil {
		return nil, err
	}
	views, err := s.Backend.Views(ctx, c.Workspace, []string{channelID}, channel.Query{User: c.User, WithMembers: withMembers})
	if err != nil {
		return nil, err
	}
	return views[0], views[0].CheckRead(c)
}
