package search

import (
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxHorizons bounds the different cutoffs of single channels in one query, which must stay
// within Lucene's clauses.
const maxHorizons = 32

// horizons are the last ts that delete_after hides, at one moment. Zero hides nothing.
type horizons struct {
	Kinds map[protocol.Kind]protocol.TS `json:",omitempty"`
	// Channels are those that differ from their kind.
	Channels map[string]protocol.TS `json:",omitempty"`
}

func horizonsOf(p *policy.Policy, now protocol.TS) horizons {
	h := horizons{Kinds: map[protocol.Kind]protocol.TS{}, Channels: map[string]protocol.TS{}}
	for _, kind := range [...]protocol.Kind{protocol.KindDM, protocol.KindGroup, protocol.KindPrivate, protocol.KindPublic} {
		if cutoff := p.Cutoff(store.AgeHorizon, kind, "", now); cutoff != 0 {
			h.Kinds[kind] = protocol.TS(cutoff)
		}
	}
	for id, kind := range p.OrDefault().ChannelKinds {
		if cutoff := protocol.TS(p.Cutoff(store.AgeHorizon, kind, id, now)); cutoff != h.Kinds[kind] {
			h.Channels[id] = cutoff
		}
	}
	return h
}

// hidden matches the messages at or before their horizon. Past maxHorizons, some channels
// are given an earlier one, so it never matches too much.
func (h horizons) hidden() index.Any {
	through := func(cutoff protocol.TS) index.Query { return index.Between{Before: cutoff + 1} }
	var byKind index.Any
	for _, kind := range slices.Sorted(maps.Keys(h.Kinds)) {
		byKind = append(byKind, index.All{query.InKind(kind), through(h.Kinds[kind])})
	}
	if len(h.Channels) == 0 {
		return byKind
	}
	cutoffs := slices.Compact(slices.Sorted(maps.Values(h.Channels)))
	step := (len(cutoffs) + maxHorizons - 1) / maxHorizons
	apart, groups := index.Channels{}, make([]index.Channels, (len(cutoffs)+step-1)/step)
	for id, cutoff := range h.Channels {
		place, _ := slices.BinarySearch(cutoffs, cutoff)
		if groups[place/step] == nil {
			groups[place/step] = index.Channels{}
		}
		apart[id], groups[place/step][id] = 0, 0
	}
	hidden := index.Any{index.All{byKind, index.Not{Query: apart}}}
	for i, group := range groups {
		hidden = append(hidden, index.All{group, through(cutoffs[i*step])})
	}
	return hidden
}
