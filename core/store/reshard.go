package store

import (
	"fmt"
	"strings"
)

// shardPrefixBytes is the letter and the number that a shard's partition starts with.
const shardPrefixBytes = 1 + 8

// Resharder returns where each of the partition's rows goes when a workspace is copied to
// a region of so many shards, or nil if none does. Left behind are the feed, and what the copy
// must tell the shards itself: their channels, usage and policies.
func (p Partition) Resharder(workspace string, shards int) (func(name []byte) (_ RowKey, goes bool), error) {
	switch letter := p[0]; {
	case letter >= 'a' && letter <= 'z':
		if owner, _, _ := strings.Cut(string(p[1:]), "\x00"); owner == workspace {
			return func(name []byte) (RowKey, bool) { return p.Row(string(name)), true }, nil
		}
	case Age(letter) == AgeCold || Age(letter) == AgeHorizon:
		if owner, kind, _ := strings.Cut(string(p[shardPrefixBytes:]), "\x00"); owner == workspace {
			return func(name []byte) (RowKey, bool) {
				id := ChannelID{Workspace: workspace, ID: string(name[len(Number(0)):])}
				return Age(letter).Index(id.Shard(shards), workspace, kind).Row(string(name)), true
			}, nil
		}
	case letter == ShardDue(0)[0]:
		return func(name []byte) (RowKey, bool) {
			id := ChannelNamed(name)
			return ShardDue(id.Shard(shards)).Row(string(name)), id.Workspace == workspace
		}, nil
	case letter == ShardChannels(0)[0], letter == ShardUsage(0)[0], letter == ShardPolicies(0)[0], letter == FeedHours(0)[0], letter == FeedPages(0, 0)[0]:
	default:
		return nil, fmt.Errorf("a shard has rows of the kind %q: %w", letter, ErrNewerFormat)
	}
	return nil, nil
}
