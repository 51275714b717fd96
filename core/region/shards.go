package region

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	shardsCall = "region.shards"
	// askRounds outlast a takeover.
	askRounds              = 10
	askPause, longestPause = 20 * time.Millisecond, time.Second
)

// question is put to every shard of some regions. Each part that is set is carried out.
type question struct {
	Regions   []string
	Workspace string
	Policy    *policy.Policy `json:",omitzero"`
	Flush     bool           `json:",omitzero"`
	UnsweptBy time.Time      `json:",omitzero"`
	// Arrived is the workspace's usage in each shard that it has been moved to.
	Arrived map[int]*store.Usage `json:",omitempty"`
}

// answer is one core's, for the shards that it serves and that did all that was asked.
type answer struct {
	Count  int
	Shards map[int]shardAnswer
}

type shardAnswer struct {
	Usage   *store.Usage `json:",omitzero"`
	Unswept []string     `json:",omitzero"`
}

// ask returns each region's answers by shard. It fails by naming the regions in which some
// shard gave none, with the answers of the others.
func (r *Region) ask(ctx context.Context, q question) (map[string]*answer, error) {
	body, err := protocol.Marshal(q)
	if err != nil {
		return nil, err
	}
	answers := make(map[string]*answer)
	for round := 1; ; round++ {
		for _, from := range r.Peers.Everywhere(ctx, shardsCall, body) {
			got := new(answer)
			if from.Err != nil || !slices.Contains(q.Regions, from.Region) || protocol.Unmarshal(from.Body, got) != nil {
				continue
			}
			if known := answers[from.Region]; known != nil {
				maps.Copy(known.Shards, got.Shards)
			} else {
				answers[from.Region] = got
			}
		}
		missing := slices.DeleteFunc(slices.Clone(q.Regions), func(region string) bool {
			return answers[region] != nil && len(answers[region].Shards) == answers[region].Count
		})
		if len(missing) == 0 {
			return answers, nil
		}
		if round == askRounds || ctx.Err() != nil {
			maps.DeleteFunc(answers, func(region string, _ *answer) bool { return slices.Contains(missing, region) })
			return answers, channel.RegionsDown(missing...)
		}
		retry.Sleep(ctx, retry.Backoff(askPause, longestPause, round), nil)
	}
}

// Flush returns nil once the region's store shows all that had been acknowledged.
func (r *Region) Flush(ctx context.Context) error {
	_, err := r.ask(ctx, question{Regions: []string{r.Name}, Flush: true})
	return err
}

// Usage returns what each of some regions stores of a workspace. If it fails by naming some,
// it returns that of the others.
func (r *Region) Usage(ctx context.Context, workspace string, regions []string) (map[string]*store.Usage, error) {
	answers, err := r.ask(ctx, question{Regions: regions, Workspace: workspace})
	usage := make(map[string]*store.Usage)
	for region, a := range answers {
		usage[region] = new(store.Usage)
		for _, shard := range a.Shards {
			usage[region].Add(shard.Usage)
		}
	}
	return usage, err
}

// Unswept returns the region's channels of a workspace in which something is hidden and
// waits to be destroyed, or is about to be hidden. Those that a policy keeps are among
// them only if it has been loosened since.
func (r *Region) Unswept(ctx context.Context, workspace string) (ids []store.ChannelID, _ error) {
	answers, err := r.ask(ctx, question{Regions: []string{r.Name}, Workspace: workspace, UnsweptBy: r.Now().Add(channel.GatheringTime + channel.RipeningTime)})
	if err != nil {
		return nil, err
	}
	for _, shard := range answers[r.Name].Shards {
		for _, id := range shard.Unswept {
			ids = append(ids, store.ChannelID{Workspace: workspace, ID: id})
		}
	}
	return ids, nil
}

// ChangePolicy stores what edit makes of a copy of a workspace's policy, and returns that
// once every shard of every region of the workspace decides by it. edit says whether it may
// let go of something. It may run more than once, even on its own result, and must clone
// the policy's maps and slices before changing them.
//
// If it fails by naming a region, the change is stored, and binds that region once it is back.
func (r *Region) ChangePolicy(ctx context.Context, w *workspace.Workspace, edit func(*policy.Policy) (loosens bool, err error)) (*policy.Policy, error) {
	if err := w.Enlist(ctx); err != nil {
		return nil, err
	}
	var changed *policy.Policy
	err := w.Change(ctx, func(record *workspace.Record) error {
		changed = new(*record.Policy.OrDefault())
		changed.Revision++
		holds := len(changed.Holds)
		loosens, err := edit(changed)
		if record.Policy = changed; loosens {
			changed.Loosened = changed.Revision
		}
		if err != nil || len(changed.Holds) < holds { // a release is never refused
			return err
		}
		return checkSize(changed)
	})
	if err != nil {
		return nil, err
	}
	latest := func() *policy.Policy { return w.Record().Policy }
	return changed, cmp.Or(r.SpreadPolicy(ctx, w), r.Ledger.RecordPolicy(ctx, w.ID(), latest))
}

func checkSize(p *policy.Policy) error {
	encoded, err := protocol.Marshal(p)
	if len(encoded) > protocol.MaxPolicyBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "the workspace's retention settings and holds would take %d bytes; the limit is %d", len(encoded), protocol.MaxPolicyBytes)
	}
	return err
}

// SpreadPolicy returns nil once every shard of a workspace's regions decides by its policy.
func (r *Region) SpreadPolicy(ctx context.Context, w *workspace.Workspace) error {
	record := w.Record()
	if record.Policy == nil {
		return nil
	}
	if _, err := r.ask(ctx, question{Regions: record.Placement.Regions, Workspace: w.ID(), Policy: record.Policy}); err != nil {
		refusal := new(*protocol.AsError(err))
		refusal.Detail = fmt.Sprintf("%s, so the change is stored and not yet in force there; repeat the request to be sure that it is", refusal.Detail)
		return refusal
	}
	return nil
}
