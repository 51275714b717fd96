package search

import (
	"context"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxNames bounds the names after "in:" that one query looks up. Later ones count as ids.
const maxNames = 20

// prepare reads the query, and finds out what the caller may read at this moment.
func (p *pager) prepare(ctx context.Context) (err error) {
	p.Named = map[string][]string{}
	noteName := func(name string) []string {
		if _, known := p.Named[name]; !known && len(p.Named) == maxNames {
			p.page.Shortened = true
		} else {
			p.Named[name] = nil
		}
		return nil
	}
	if _, err := p.parse(noteName); err != nil {
		return err
	}
	rules, err := p.chat.PolicyOf(ctx, p.Workspace)
	if err != nil {
		return err
	}
	p.Horizons = horizonsOf(rules, p.Now)
	p.Everything, p.Public = p.caller.Role.ManagesChannels(), p.caller.CheckBrowse() == nil
	var mine []*channel.View
	if !p.Everything || len(p.Named) > 0 {
		if mine, err = p.memberships(ctx); err != nil {
			return err
		}
	}
	p.Channels = map[string]index.Channels{}
	for _, view := range mine {
		if p.Channels[view.Region] == nil {
			p.Channels[view.Region] = make(index.Channels, len(mine))
		}
		p.Channels[view.Region][view.ID.ID] = view.HiddenThrough(p.caller)
	}
	for name := range p.Named {
		if p.Named[name], err = p.channelsNamed(ctx, name, mine); err != nil {
			return err
		}
	}
	if p.query, err = p.parse(p.named); err == nil {
		p.matches, p.page.Shortened = p.match(p.query), p.page.Shortened || p.query.Shortened
	}
	return err
}

// memberships returns the caller's channels, or those among the request's channel_ids.
func (p *pager) memberships(ctx context.Context) ([]*channel.View, error) {
	who := channel.Query{User: p.User, Brief: true}
	if len(p.Request.ChannelIDs) == 0 {
		views, missing, err := p.chat.Memberships(ctx, p.Workspace, who)
		p.miss(missing...)
		return views, err
	}
	views, err := p.views(ctx, p.Request.ChannelIDs, who)
	return slices.DeleteFunc(views, func(v *channel.View) bool { return v.Member == nil }), err
}

// views returns those of some channels that the caller may read.
func (p *pager) views(ctx context.Context, ids []string, who channel.Query) ([]*channel.View, error) {
	views, err := p.chat.Backend.Views(ctx, p.Workspace, slices.Compact(slices.Sorted(slices.Values(ids))), who)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(views, func(v *channel.View) bool {
		p.miss(v.Unreachable...)
		return v.CheckRead(p.caller) != nil
	}), nil
}

// channelsNamed returns the caller's channels that have a name, or else the public ones.
func (p *pager) channelsNamed(ctx context.Context, name string, mine []*channel.View) ([]string, error) {
	pick := func(views []*channel.View) (ids []string) {
		for _, view := range views {
			peer, isDM := strings.CutPrefix(name, "@")
			if isDM && peer != p.User && slices.Contains(view.Info.Pair, peer) || view.ID.ID == name || strings.EqualFold(view.Info.Name, name) {
				ids = append(ids, view.ID.ID)
			}
		}
		return ids
	}
	if ids := pick(mine); len(ids) > 0 || !p.Public {
		return ids, nil
	}
	// These have it as part of their name.
	similar, missing, err := p.chat.Backend.PublicChannels(ctx, p.Workspace, name, "", protocol.MaxSearchChannels)
	if p.miss(missing...); err != nil {
		return nil, err
	}
	views, err := p.views(ctx, similar, channel.Query{User: p.User, Brief: true})
	return pick(views), err
}
