// Package retention changes a workspace's retention, and counts what that affects.
//
// Invariant: no change destroys a message that exists unless its request confirms it, and
// no setting of keep_at_least falls but by the compliance role.
package retention

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Retention is one workspace's.
type Retention struct {
	Region    *region.Region
	Workspace *workspace.Workspace
}

// levelOf also makes the workspace's record the latest.
func (r Retention) levelOf(ctx context.Context, kind protocol.Kind, channelID string) (level, error) {
	l := level{kind, channelID}
	if err := l.check(); err != nil {
		return l, err
	}
	if err := r.Workspace.Reread(ctx); err != nil || channelID == "" {
		return l, err
	}
	views, err := r.Region.Views(ctx, r.Workspace.ID(), []string{channelID})
	if err != nil {
		return l, err
	}
	if views[0].Info == nil {
		return l, region.NoChannel(channelID)
	}
	return level{channel.KindOf(views[0].Info), channelID}, nil
}

func (r Retention) policy() *policy.Policy { return r.Workspace.Record().Policy.OrDefault() }

func settingsOf(p *policy.Policy, l level) *protocol.RetentionSettings {
	unset := new(*p)
	l.put(unset, protocol.Retention{})
	return &protocol.RetentionSettings{Workspace: p.Workspace, Kinds: p.Kinds, Channels: p.Channels, Terms: l.terms(p), Inherited: l.terms(unset)}
}

// Settings returns what is set, with the terms of a kind, a channel or neither.
func (r Retention) Settings(ctx context.Context, kind protocol.Kind, channelID string) (*protocol.RetentionSettings, error) {
	l, err := r.levelOf(ctx, kind, channelID)
	if err != nil {
		return nil, err
	}
	return settingsOf(r.policy(), l), nil
}

// Preview counts what a change would do, in every region, and changes nothing.
func (r Retention) Preview(ctx context.Context, change *protocol.RetentionChange) (*protocol.RetentionPreview, error) {
	l, err := r.levelOf(ctx, change.Kind, change.ChannelID)
	if err != nil {
		return nil, err
	}
	s, err := plan(r.policy(), l, change)
	if err != nil {
		return nil, err
	}
	preview := &protocol.RetentionPreview{Terms: l.terms(s.after), NeedsCompliance: s.lowersKeep()}
	if s.mayDestroy() || s.shortens(coldAfter) {
		preview.RetentionEffect, err = r.effectOf(ctx, s)
	}
	preview.NeedsConfirm = s.needsConfirm(preview.RetentionEffect)
	return preview, err
}

// Change stores a change, and returns once every region decides by it.
func (r Retention) Change(ctx context.Context, role protocol.Role, change *protocol.RetentionChange) (settings *protocol.RetentionSettings, err error) {
	err = chat.Persist(ctx, func() error {
		l, err := r.levelOf(ctx, change.Kind, change.ChannelID)
		if err != nil {
			return err
		}
		counted := r.policy()
		if err := r.checkConfirmed(ctx, counted, role, l, change); err != nil {
			return err
		}
		changed, err := r.Region.ChangePolicy(ctx, r.Workspace, func(p *policy.Policy) (bool, error) {
			s, err := planFor(role, new(*p), l, change)
			if err != nil {
				return false, err
			}
			if !change.Confirm && s.mayDestroy() && p.Revision != counted.Revision+1 {
				return false, channel.Overtaken()
			}
			*p = *s.after
			return s.mayDestroy(), nil
		})
		if err == nil {
			settings = settingsOf(changed, l)
		}
		return err
	})
	return settings, err
}

func (r Retention) checkConfirmed(ctx context.Context, p *policy.Policy, role protocol.Role, l level, change *protocol.RetentionChange) error {
	s, err := planFor(role, p, l, change)
	if err != nil || change.Confirm || !s.mayDestroy() {
		return err
	}
	effect, err := r.effectOf(ctx, s)
	if err != nil || !s.needsConfirm(effect) {
		return err
	}
	amount := fmt.Sprintf("%d messages in %d channels", effect.Destroy.Messages, effect.Destroy.Channels)
	if effect.Partial {
		amount = "at least " + amount
	}
	return protocol.Errorf(protocol.CodeConflict, "this change would destroy %s; to go ahead, repeat it with confirm", amount)
}
