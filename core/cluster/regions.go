package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ClaimName names the record, in its workspace's home, whose value is a channel's region.
func ClaimName(id store.ChannelID) store.RecordName {
	return store.RecordName{Workspace: id.Workspace, Group: "channel\n" + id.ID}
}

// Place implements chat.Backend. A channel's region is claimed once, in its
// workspace's home, so that two creators cannot make one id in two regions.
func (n *Node) Place(ctx context.Context, id store.ChannelID, wanted string) error {
	tenant, err := n.Workspaces.Get(ctx, id.Workspace)
	if err != nil {
		return err
	}
	region, known := n.homes.Get(id)
	if !known {
		if region, err = tenant.Use(ctx, wanted); err != nil {
			return err
		}
		claim, err := n.Swap(ctx, ClaimName(id), nil, []byte(region))
		if err != nil {
			return fmt.Errorf("claim a channel's region: %w", err)
		}
		region = string(claim)
		n.homes.Add(id, region)
	}
	if wanted != "" && wanted != region {
		return protocol.Errorf(protocol.CodeInvalidArgument, "channel %q is in region %s, and cannot be moved to %.40q", id.ID, region, wanted)
	}
	return nil
}

// RegionOf returns the region that stores a channel, or would say that there is none.
func (n *Node) RegionOf(ctx context.Context, id store.ChannelID) (string, error) {
	regions, unreachable, err := n.locate(ctx, id.Workspace, []string{id.ID})
	if err != nil {
		return "", err
	}
	if regions[0] == "" {
		return "", channel.RegionsDown(unreachable...)
	}
	return regions[0], nil
}

// locate returns each channel's region. It asks the regions themselves, not the
// claims, so it works while the workspace's home is down. A channel that none has is
// given home, unless some did not answer: it then has no region, and those are named.
func (n *Node) locate(ctx context.Context, workspace string, ids []string) (regions, unreachable []string, err error) {
	tenant, err := n.tenant(ctx, workspace)
	if err != nil {
		return nil, nil, err
	}
	placement := tenant.Record().Placement
	if len(placement.Regions) == 1 {
		return slices.Repeat(placement.Regions, len(ids)), nil, nil
	}
	regions = make([]string, len(ids))
	unknown := make(map[string][]int) // each id's places in ids
	var asked []string
	for i, id := range ids {
		if regions[i], _ = n.homes.Get(store.ChannelID{Workspace: workspace, ID: id}); regions[i] == "" {
			unknown[id], asked = append(unknown[id], i), append(asked, id)
		}
	}
	if len(unknown) == 0 {
		return regions, nil, nil
	}
	unreachable = n.askRegions(ctx, placement.Regions, methodExisting, &Read{Channel: &ChannelRef{Workspace: workspace}, Ids: asked}, func(region string, found []string) bool {
		for _, id := range found {
			for _, i := range unknown[id] {
				regions[i] = region
			}
			delete(unknown, id)
		}
		return len(unknown) > 0
	})
	for i := range regions {
		if regions[i] == "" && unreachable == nil {
			regions[i] = placement.Home
		}
	}
	return regions, unreachable, nil
}

// ChannelsOf implements chat.Backend.
func (n *Node) ChannelsOf(ctx context.Context, workspace, user string) (ids, missing []string, err error) {
	return n.gather(ctx, methodChannelsOf, &Read{Channel: &ChannelRef{Workspace: workspace}, User: user})
}

// PublicChannels implements chat.Backend.
func (n *Node) PublicChannels(ctx context.Context, workspace, query, after string, limit int) (ids, missing []string, err error) {
	return n.gather(ctx, methodPublicChannels, &Read{Channel: &ChannelRef{Workspace: workspace}, Query: query, After: after, Limit: int64(limit)})
}

// gather returns the channel ids with which a workspace's regions answer a question.
func (n *Node) gather(ctx context.Context, question uint32, read *Read) (ids, missing []string, err error) {
	tenant, err := n.Workspaces.Get(ctx, read.Channel.Workspace)
	if err != nil {
		return nil, nil, err
	}
	regions := tenant.Record().Placement.Regions
	missing = n.askRegions(ctx, regions, question, read, func(_ string, found []string) bool {
		ids = append(ids, found...)
		return true
	})
	if len(missing) == len(regions) {
		return nil, nil, channel.RegionsDown(missing...)
	}
	return ids, missing, ctx.Err()
}

// askRegions puts a question whose answer is channel ids to every region at once. It
// remembers where each channel is, and hands on the answers until onAnswer returns
// false. It returns the regions that had failed by then, sorted.
func (n *Node) askRegions(ctx context.Context, regions []string, question uint32, read *Read, onAnswer func(region string, ids []string) (more bool)) (failed []string) {
	type answer struct {
		region string
		rows   *Rows
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, len(regions))
	for _, region := range regions {
		started := n.spawn(func() {
			rows, err := inRegion(ctx, n, region, store.ChannelID{Workspace: read.Channel.Workspace, ID: read.User}, readMethod(question), read)
			answers <- answer{region, rows, err}
		})
		if !started {
			answers <- answer{region: region, err: stopping()}
		}
	}
	for range regions {
		a := <-answers
		if a.err != nil {
			n.noteSilence(a.region, a.err)
			failed = append(failed, a.region)
			continue
		}
		for _, id := range a.rows.Ids {
			n.homes.Add(store.ChannelID{Workspace: read.Channel.Workspace, ID: id}, a.region)
		}
		if !onAnswer(a.region, a.rows.Ids) {
			break
		}
	}
	slices.Sort(failed)
	return failed
}
