package retention

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/protocol"
)

var kinds = [...]protocol.Kind{protocol.KindDM, protocol.KindGroup, protocol.KindPrivate, protocol.KindPublic}

// level is where settings are made: a channel, with its kind; a kind; or the workspace.
type level struct {
	kind      protocol.Kind
	channelID string
}

// check is for a level as a request names it.
func (l level) check() error {
	switch {
	case l.kind != "" && l.channelID != "":
		return protocol.Errorf(protocol.CodeInvalidArgument, "give kind or channel_id, not both")
	case l.channelID != "":
		return protocol.CheckChannelID("channel_id", l.channelID)
	case l.kind != "" && !slices.Contains(kinds[:], l.kind):
		return protocol.Errorf(protocol.CodeInvalidArgument, "kind %.40q is not dm, group, private or public", l.kind)
	}
	return nil
}

func (l level) String() string {
	switch {
	case l.channelID != "":
		return "channel " + l.channelID
	case l.kind != "":
		return string(l.kind) + " channels"
	}
	return "the workspace"
}

func (l level) terms(p *policy.Policy) protocol.RetentionTerms { return p.Terms(l.kind, l.channelID) }

func (l level) get(p *policy.Policy) protocol.Retention {
	switch {
	case l.channelID != "":
		return p.Channels[l.channelID]
	case l.kind != "":
		return p.Kinds[l.kind]
	}
	return p.Workspace
}

func (l level) put(p *policy.Policy, set protocol.Retention) {
	switch {
	case l.channelID != "":
		p.Channels = with(p.Channels, l.channelID, set)
		if set == (protocol.Retention{}) {
			l.kind = ""
		}
		p.ChannelKinds = with(p.ChannelKinds, l.channelID, l.kind)
	case l.kind != "":
		p.Kinds = with(p.Kinds, l.kind, set)
	default:
		p.Workspace = set
	}
}

// with returns a copy of a map in which key has value, or for the zero value is absent.
func with[K, V comparable](old map[K]V, key K, value V) map[K]V {
	fresh := make(map[K]V, len(old)+1)
	maps.Copy(fresh, old)
	if fresh[key] = value; value == *new(V) {
		delete(fresh, key)
	}
	return fresh
}

// step is a change, with the policies on either side of it.
type step struct {
	level
	before, after *policy.Policy
}

// levels returns every level at which the terms could differ from the others.
func (s step) levels() []level {
	all := []level{s.level, {}}
	for _, kind := range kinds {
		all = append(all, level{kind: kind})
	}
	for _, id := range slices.Sorted(maps.Keys(s.after.Channels)) {
		all = append(all, level{s.after.ChannelKinds[id], id})
	}
	return all
}

// plan applies a change to a copy of a policy, unless that would contradict itself.
func plan(before *policy.Policy, l level, change *protocol.RetentionChange) (step, error) {
	s := step{l, before, new(*before)}
	set, err := applied(l.get(before), change)
	if err != nil {
		return s, err
	}
	if l.put(s.after, set); len(s.after.Channels) > protocol.MaxRetentionChannels {
		return s, protocol.Errorf(protocol.CodeConflict, "%d channels have retention of their own, which is the limit", protocol.MaxRetentionChannels)
	}
	for _, at := range s.levels() {
		if terms := at.terms(s.after); terms.DeleteAfter != protocol.Never && terms.DeleteAfter < terms.KeepAtLeast {
			return s, protocol.Errorf(protocol.CodeInvalidArgument, "in %s, delete_after would be %s, which is shorter than its keep_at_least of %s", at, terms.DeleteAfter, terms.KeepAtLeast)
		}
	}
	return s, nil
}

func applied(set protocol.Retention, change *protocol.RetentionChange) (protocol.Retention, error) {
	if change.Retention == (protocol.Retention{}) && len(change.Inherit) == 0 {
		return set, protocol.Errorf(protocol.CodeInvalidArgument, "give cold_after, keep_at_least, delete_after or inherit")
	}
	if cold, gone := change.ColdAfter, change.DeleteAfter; cold != nil && gone != nil && *gone != protocol.Never && *cold > *gone {
		return set, protocol.Errorf(protocol.CodeInvalidArgument, "cold_after, %s, is longer than delete_after, %s, so nothing would be left to move", *cold, *gone)
	}
	given := change.Retention
	for _, name := range change.Inherit {
		switch own := settingNamed(&set, name); {
		case own == nil:
			return set, protocol.Errorf(protocol.CodeInvalidArgument, "inherit names %.40q, which is not cold_after, keep_at_least or delete_after", name)
		case *settingNamed(&given, name) != nil:
			return set, protocol.Errorf(protocol.CodeInvalidArgument, "%s cannot be both set and inherited", name)
		default:
			*own = nil
		}
	}
	return protocol.Retention{
		ColdAfter: cmp.Or(given.ColdAfter, set.ColdAfter), KeepAtLeast: cmp.Or(given.KeepAtLeast, set.KeepAtLeast), DeleteAfter: cmp.Or(given.DeleteAfter, set.DeleteAfter),
	}, nil
}

func settingNamed(set *protocol.Retention, name string) **protocol.Duration {
	switch name {
	case protocol.SettingColdAfter:
		return &set.ColdAfter
	case protocol.SettingKeepAtLeast:
		return &set.KeepAtLeast
	case protocol.SettingDeleteAfter:
		return &set.DeleteAfter
	}
	return nil
}

// planFor is plan, if the role may make the change.
func planFor(role protocol.Role, before *policy.Policy, l level, change *protocol.RetentionChange) (step, error) {
	others := change.ColdAfter != nil || change.DeleteAfter != nil ||
		slices.Contains(change.Inherit, protocol.SettingColdAfter) || slices.Contains(change.Inherit, protocol.SettingDeleteAfter)
	if others && role != protocol.RoleAdmin {
		return step{}, protocol.Errorf(protocol.CodeForbidden, "cold_after and delete_after need the admin role; lower keep_at_least in a change of its own")
	}
	s, err := plan(before, l, change)
	if err == nil && s.lowersKeep() && role != protocol.RoleCompliance {
		err = protocol.Errorf(protocol.CodeForbidden, "lowering keep_at_least from %s needs the compliance role", *l.get(before).KeepAtLeast)
	}
	return s, err
}

// lowersKeep goes by the level's own setting, even while a wider one hides it. The longest
// that applies counts, so no channel's can fall unless some level's does.
func (s step) lowersKeep() bool {
	none := new(protocol.Never)
	return *cmp.Or(s.get(s.after).KeepAtLeast, none) < *cmp.Or(s.get(s.before).KeepAtLeast, none)
}

func coldAfter(terms protocol.RetentionTerms) protocol.Duration   { return terms.ColdAfter }
func deleteAfter(terms protocol.RetentionTerms) protocol.Duration { return terms.DeleteAfter }

func (s step) shortens(setting func(protocol.RetentionTerms) protocol.Duration) bool {
	return slices.ContainsFunc(s.levels(), func(l level) bool {
		was, now := setting(l.terms(s.before)), setting(l.terms(s.after))
		return now != protocol.Never && (was == protocol.Never || now < was)
	})
}

func (s step) mayDestroy() bool { return s.lowersKeep() || s.shortens(deleteAfter) }

func (s step) needsConfirm(effect protocol.RetentionEffect) bool {
	return s.mayDestroy() && (effect.Destroy.Messages > 0 || effect.Partial)
}
