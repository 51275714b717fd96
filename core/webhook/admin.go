package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	idChars = 16
	// clockSlack is how far an admin's clock may be ahead and still mean now.
	clockSlack = time.Minute
)

func public(hook workspace.Webhook) *protocol.Webhook {
	return &protocol.Webhook{ID: hook.ID, WebhookSettings: hook.WebhookSettings, CreatedAt: hook.CreatedAt}
}

func withSecret(hook workspace.Webhook) *protocol.Webhook {
	shown := public(hook)
	shown.Secret = hook.Secrets.Current
	return shown
}

func indexOf(record *workspace.Record, id string) int {
	return slices.IndexFunc(record.Webhooks, func(hook workspace.Webhook) bool { return hook.ID == id })
}

func noSuchWebhook(id string) error {
	return protocol.Errorf(protocol.CodeNotFound, "this workspace has no webhook %.40q", id)
}

func (s *Service) checkURL(url string) error {
	if err := s.Rule.CheckURL(url); err != nil {
		return protocol.Errorf(protocol.CodeInvalidArgument, "url is refused: %v", err)
	}
	return nil
}

// Create adds a webhook, which gets the events from now on. Like the other methods that
// take a workspace, it leaves the check of the caller's role to its route.
func (s *Service) Create(ctx context.Context, w *workspace.Workspace, settings *protocol.WebhookSettings) (*protocol.Webhook, error) {
	if err := cmp.Or(s.checkURL(settings.URL), settings.Validate()); err != nil {
		return nil, err
	}
	if err := w.Enlist(ctx); err != nil {
		return nil, err
	}
	now := s.now()
	hook := workspace.Webhook{
		ID: "wh_" + strings.ToLower(rand.Text()[:idChars]), WebhookSettings: *settings,
		Secrets: workspace.Secrets{Current: newSecret()}, CreatedAt: now, From: now,
	}
	return withSecret(hook), w.Change(ctx, func(r *workspace.Record) error {
		switch {
		case indexOf(r, hook.ID) >= 0:
		case len(r.Webhooks) >= protocol.MaxWebhooks:
			return protocol.Errorf(protocol.CodeTooLarge, "the workspace has %d webhooks, which is the limit", len(r.Webhooks))
		default:
			r.Webhooks = append(slices.Clip(r.Webhooks), hook)
		}
		return nil
	})
}

// List returns a workspace's webhooks, oldest first, with their states.
func (s *Service) List(ctx context.Context, w *workspace.Workspace) *protocol.WebhookList {
	record, list := w.Record(), new(protocol.WebhookList)
	for i, state := range s.states(ctx, w.ID(), record) {
		hook := public(record.Webhooks[i])
		hook.State = &state
		list.Webhooks = append(list.Webhooks, *hook)
	}
	if record.SendHook != nil {
		list.SendHook = &record.SendHook.SendHookSettings
	}
	return list
}

// Get returns one webhook with its state.
func (s *Service) Get(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Webhook, error) {
	for _, hook := range s.List(ctx, w).Webhooks {
		if hook.ID == id {
			return &hook, nil
		}
	}
	return nil, noSuchWebhook(id)
}

func change(ctx context.Context, w *workspace.Workspace, id string, edit func(*workspace.Webhook) error) (changed workspace.Webhook, err error) {
	err = w.Change(ctx, func(r *workspace.Record) error {
		i := indexOf(r, id)
		if i < 0 {
			return noSuchWebhook(id)
		}
		changed = r.Webhooks[i]
		err := edit(&changed)
		r.Webhooks = slices.Clone(r.Webhooks)
		r.Webhooks[i] = changed
		return err
	})
	return changed, err
}

// Update changes a webhook's settings, which then hold for events that wait too.
func (s *Service) Update(ctx context.Context, w *workspace.Workspace, id string, update *protocol.WebhookUpdate) (*protocol.Webhook, error) {
	if update.URL != nil {
		if err := s.checkURL(*update.URL); err != nil {
			return nil, err
		}
	}
	hook, err := change(ctx, w, id, func(hook *workspace.Webhook) error {
		hook.URL = *cmp.Or(update.URL, &hook.URL)
		hook.EventTypes = *cmp.Or(update.EventTypes, &hook.EventTypes)
		hook.ChannelIDs = *cmp.Or(update.ChannelIDs, &hook.ChannelIDs)
		hook.TemporaryText = *cmp.Or(update.TemporaryText, &hook.TemporaryText)
		hook.Paused = *cmp.Or(update.Paused, &hook.Paused)
		return hook.Validate()
	})
	return public(hook), err
}

// Rotate gives a webhook a new secret.
func (s *Service) Rotate(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Webhook, error) {
	secret := newSecret()
	hook, err := change(ctx, w, id, func(hook *workspace.Webhook) error {
		hook.Secrets = rotated(hook.Secrets, secret, s.Chat.Now())
		return nil
	})
	return withSecret(hook), err
}

// Replay starts a webhook again from a moment.
func (s *Service) Replay(ctx context.Context, w *workspace.Workspace, id string, replay *protocol.ReplayRequest) (*protocol.Webhook, error) {
	now := s.Chat.Now()
	if earliest := protocol.TSOf(now.Add(-shard.FeedLifetime)); replay.From < earliest || replay.From > protocol.TSOf(now.Add(clockSlack)) {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "from must be a ts in the last %v, so %s or later", protocol.Duration(shard.FeedLifetime), earliest)
	}
	hook, err := change(ctx, w, id, func(hook *workspace.Webhook) error {
		hook.Run, hook.From = hook.Run+1, min(replay.From, protocol.TSOf(now))
		return nil
	})
	return public(hook), err
}

// Delete removes a webhook, and returns it as it was. Events that wait are not sent.
func (s *Service) Delete(ctx context.Context, w *workspace.Workspace, id string) (deleted *protocol.Webhook, err error) {
	err = w.Change(ctx, func(r *workspace.Record) error {
		if i := indexOf(r, id); i >= 0 {
			deleted, r.Webhooks = public(r.Webhooks[i]), slices.Delete(slices.Clone(r.Webhooks), i, i+1)
		}
		if deleted == nil {
			return noSuchWebhook(id)
		}
		return nil
	})
	return deleted, err
}
