// Package chat is what a caller can do, whichever way the request came. REST and
// the socket only decode, call it and encode.
//
// Invariant: every method works inside its caller's workspace, which comes from the
// token and from nowhere else.
package chat

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Service carries out requests. Its fields are set before any arrives.
type Service struct {
	Backend Backend
	Load    *overload.Gauge
	Now     func() time.Time
	// Go runs a task beside the caller, for as long as the core runs.
	Go     func(task func(context.Context))
	Logger *slog.Logger

	// Policy returns a workspace's, as far as this node knows. It may be nil.
	Policy func(ctx context.Context, workspace string) (*policy.Policy, error)
	People People
	// Screens are passed in order.
	Screens []Screen
	// Copies are what other features keep of a channel's events.
	Copies []Copies

	lanes    lanes
	listings listings
}

// People is what chat needs to know of users.
type People interface {
	// Blocks reports whether blocker blocks blocked.
	Blocks(ctx context.Context, workspace, blocker, blocked string) (bool, error)
	// Blockers says which of users block blocked. More users take no more reads.
	Blockers(ctx context.Context, workspace string, users []string, blocked string) (map[string]bool, error)
	// KnownEnabled reports, without waiting, whether a user is known not to be disabled.
	KnownEnabled(workspace, user string) bool
	// Disabled returns those of users who are.
	Disabled(ctx context.Context, workspace string, users []string) (map[string]bool, error)
	// Devices returns the names of the user's devices that were seen within
	// [protocol.TemporaryLifetime].
	Devices(ctx context.Context, workspace, user string) ([]string, error)
}

// History returns a reader of a view's channel.
func (s *Service) History(view *channel.View) history.Reader {
	return history.Reader{Store: s.Backend.HistoryIn(view.Region), View: view, Recheck: func(ctx context.Context) (*store.Marks, error) {
		if time.Since(view.Asked) < channel.RipeningTime/2 {
			return nil, nil
		}
		now, err := s.SystemView(ctx, view.ID)
		if err != nil {
			return nil, err
		}
		return now.Marks, nil
	}}
}

func (s *Service) now() protocol.TS { return protocol.TSOf(s.Now()) }

// Refusal returns what a client is told of an error.
func (s *Service) Refusal(err error) *protocol.Error { return shard.Explain(s.Logger, err) }

// waiter is a replier whose caller may stop waiting.
type waiter struct {
	shard.Waiter
	abandoned <-chan struct{}
}

// Await runs one of the Start methods, and waits for the outcome.
func Await(ctx context.Context, start func(shard.Replier) error) (channel.Result, error) {
	w := waiter{shard.NewWaiter(), ctx.Done()}
	if err := start(w); err != nil {
		return channel.Result{}, err
	}
	return w.Wait(ctx)
}

func (s *Service) submit(id store.ChannelID, command channel.Command, replier shard.Replier) error {
	w, _ := replier.(waiter)
	return s.Backend.Submit(&shard.Request{Channel: id, Command: command, Replier: replier, Abandoned: w.abandoned})
}

// Do runs a command and waits for its outcome.
func (s *Service) Do(ctx context.Context, channelID string, command channel.Command) (channel.Result, error) {
	if err := protocol.CheckChannelID("the channel's id", channelID); err != nil {
		return channel.Result{}, err
	}
	id := store.ChannelID{Workspace: command.Origin().Workspace, ID: channelID}
	return Await(ctx, func(replier shard.Replier) error { return s.submit(id, command, replier) })
}

// View returns a view of a channel that the caller may read.
func (s *Service) View(ctx context.Context, c channel.Caller, channelID string) (*channel.View, error) {
	return s.viewWith(ctx, c, channelID, channel.Query{})
}

func (s *Service) viewWith(ctx context.Context, c channel.Caller, channelID string, query channel.Query) (*channel.View, error) {
	if err := protocol.CheckChannelID("the channel's id", channelID); err != nil {
		return nil, err
	}
	query.User = c.User
	views, err := s.Backend.Views(ctx, c.Workspace, []string{channelID}, query)
	if err == nil {
		err = witness(ctx, c, views...)
	}
	if err != nil {
		return nil, err
	}
	return views[0], views[0].CheckRead(c)
}

// Memberships returns a view of each channel that a user is in, in no order, and the
// regions that did not answer.
func (s *Service) Memberships(ctx context.Context, workspace string, query channel.Query) (views []*channel.View, missing []string, err error) {
	ids, missing, err := s.Backend.ChannelsOf(ctx, workspace, query.User)
	if err != nil {
		return nil, nil, fmt.Errorf("list channels: %w", err)
	}
	views, err = s.Backend.Views(ctx, workspace, ids, query)
	if err != nil {
		return nil, nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool {
		missing = union(missing, v.Unreachable)
		return v.Member == nil
	})
	return views, missing, nil
}
