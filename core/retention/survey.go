package retention

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	surveyCall = "retention.survey"
	// A survey counts for surveyTime, which leaves room in a call between cores, and at
	// most shardChannels of each index.
	surveyTime    = 8 * time.Second
	shardChannels = 5000
	viewsAtOnce   = 256
	shardsAtOnce  = 8
)

// survey asks what is due in one region under a policy.
type survey struct {
	Workspace string
	Policy    *policy.Policy
	// Before, if set, is the policy in force. What is due under that is left out.
	Before *policy.Policy `json:",omitzero"`
}

// Serve has a core answer the surveys of its region.
func Serve(r *region.Region) {
	r.Peers.Handle(surveyCall, func(ctx context.Context, body []byte) ([]byte, error) {
		s := surveyor{Region: r, now: protocol.TSOf(r.Now())}
		if err := protocol.Unmarshal(body, &s.survey); err != nil {
			return nil, err
		}
		if err := r.Flush(ctx); err != nil {
			return nil, err
		}
		limited, cancel := context.WithTimeout(ctx, surveyTime)
		defer cancel()
		var counting errgroup.Group
		counting.SetLimit(shardsAtOnce)
		parts := slices.Repeat([]surveyor{s}, r.Shards)
		for shard := range parts {
			counting.Go(func() error {
				if limited.Err() == nil {
					if err := parts[shard].countShard(limited, shard); limited.Err() == nil {
						return err
					}
				}
				return nil
			})
		}
		if err := counting.Wait(); err != nil {
			return nil, err
		}
		for _, part := range parts {
			add(&s.effect, part.effect)
		}
		s.effect.Partial = s.effect.Partial || limited.Err() != nil
		return protocol.Marshal(s.effect)
	})
}

func (r Retention) ask(ctx context.Context, regionName string, question survey) (effect protocol.RetentionEffect, _ error) {
	body, err := protocol.Marshal(question)
	if err == nil {
		body, err = r.Region.Peers.InRegion(ctx, regionName, surveyCall, body)
	}
	if err == nil {
		err = protocol.Unmarshal(body, &effect)
	}
	return effect, err
}

func (r Retention) effectOf(ctx context.Context, s step) (total protocol.RetentionEffect, _ error) {
	effects, err := chat.Each(ctx, r.Workspace.Record().Placement.Regions, func(ctx context.Context, name string) (protocol.RetentionEffect, error) {
		return r.ask(ctx, name, survey{r.Workspace.ID(), s.after, s.before})
	})
	for _, effect := range effects {
		add(&total, effect)
	}
	return total, err
}

func add(total *protocol.RetentionEffect, more protocol.RetentionEffect) {
	total.Move.Messages += more.Move.Messages
	total.Move.Channels += more.Move.Channels
	total.Destroy.Messages += more.Destroy.Messages
	total.Destroy.Channels += more.Destroy.Channels
	total.Holds = slices.Compact(slices.Sorted(slices.Values(slices.Concat(total.Holds, more.Holds))))
	total.Partial = total.Partial || more.Partial
}

// Storage returns what the regions that answer store, and what is due there.
func (r Retention) Storage(ctx context.Context) *protocol.StorageReport {
	names, report := r.Workspace.Record().Placement.Regions, new(protocol.StorageReport)
	parts, _ := chat.Each(ctx, names, func(ctx context.Context, name string) (*protocol.RegionStorage, error) {
		due, err := r.ask(ctx, name, survey{Workspace: r.Workspace.ID(), Policy: r.policy()})
		if err != nil && protocol.HasCode(err, protocol.CodeUnavailable) {
			return nil, nil
		}
		due.Partial = due.Partial || err != nil // as when a cold file cannot be read
		usages, _ := r.Region.Usage(ctx, r.Workspace.ID(), []string{name})
		usage := usages[name]
		if usage == nil {
			return nil, nil
		}
		return &protocol.RegionStorage{
			Region: name, Due: due,
			Hot: protocol.TierUsage{Messages: usage.HotMessages, Bytes: usage.HotBytes}, Cold: protocol.TierUsage{Messages: usage.ColdMessages, Bytes: usage.ColdBytes},
		}, nil
	})
	for i, part := range parts {
		if part == nil {
			report.MissingRegions = append(report.MissingRegions, names[i])
		} else {
			report.Regions = append(report.Regions, *part)
		}
	}
	return report
}

// surveyor carries out a survey.
type surveyor struct {
	*region.Region
	survey
	now    protocol.TS
	effect protocol.RetentionEffect
}

// cutoff returns the last ts that a frontier is to pass, or zero if that is no further
// than it goes anyway.
func (s *surveyor) cutoff(age store.Age, l level) int64 {
	cutoff := s.Policy.Cutoff(age, l.kind, l.channelID, s.now)
	if s.Before != nil && cutoff <= s.Before.Cutoff(age, l.kind, l.channelID, s.now) {
		return 0
	}
	return cutoff
}

func (s *surveyor) countShard(ctx context.Context, shard int) error {
	ids, err := s.candidates(ctx, shard)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(ids, viewsAtOnce) {
		effects, err := chat.Each(ctx, some, func(ctx context.Context, id string) (protocol.RetentionEffect, error) {
			return s.countChannel(ctx, store.ChannelID{Workspace: s.Workspace, ID: id})
		})
		for _, effect := range effects {
			add(&s.effect, effect)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// candidates returns those of a shard's channels in which something may be due: from the
// indexes by age, those with settings of their own, and those with anything hidden.
func (s *surveyor) candidates(ctx context.Context, shard int) ([]string, error) {
	ids := make(map[string]bool)
	type source struct {
		age  store.Age
		kind protocol.Kind
	}
	var sources []source
	for _, kind := range kinds {
		sources = append(sources, source{store.AgeHorizon, kind}, source{store.AgeCold, kind})
	}
	lists, agedErr := chat.Each(ctx, sources, func(ctx context.Context, from source) ([]history.Aged, error) {
		cutoff := s.cutoff(from.age, level{kind: from.kind})
		if cutoff == 0 {
			return nil, nil
		}
		return history.AgedChannels(ctx, s.Store, from.age.Index(shard, s.Workspace, string(from.kind)), "", cutoff, shardChannels)
	})
	for _, list := range lists {
		for _, aged := range list {
			ids[aged.ID] = true
		}
		s.effect.Partial = s.effect.Partial || len(list) == shardChannels
	}
	due, dueErr := s.Store.ScanRows(ctx, store.ShardDue(shard), store.RowRange{From: s.Workspace + "\x00", Before: s.Workspace + "\x01", Limit: shardChannels})
	for _, row := range due {
		ids[store.ChannelNamed(row.Name).ID] = true
	}
	s.effect.Partial = s.effect.Partial || len(due) == shardChannels
	for _, p := range [...]*policy.Policy{s.Policy, s.Before.OrDefault()} {
		for id, kind := range p.ChannelKinds {
			l := level{kind, id}
			if (store.ChannelID{Workspace: s.Workspace, ID: id}).Shard(s.Shards) == shard && max(s.cutoff(store.AgeHorizon, l), s.cutoff(store.AgeCold, l)) > 0 {
				ids[id] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(ids)), cmp.Or(agedErr, dueErr)
}

// countChannel looks again if what it was reading has moved or been destroyed meanwhile.
func (s *surveyor) countChannel(ctx context.Context, id store.ChannelID) (effect protocol.RetentionEffect, err error) {
	const tries = 3
	if summary, err := s.Store.Channel(ctx, id); summary.Info == nil {
		return effect, err // it is another region's
	}
	for range tries {
		var view *channel.View
		if view, err = s.Chat.SystemView(ctx, id); err == nil {
			effect, err = tally{s, s.Chat.History(view)}.effect(ctx)
		}
		if _, explained := errors.AsType[*protocol.Error](err); err == nil || explained || ctx.Err() != nil {
			break
		}
	}
	return effect, err
}
