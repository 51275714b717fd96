package mover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// After workSpell of work, chat has the processor for as long as it needs, up to longestYield.
	workSpell, longestYield = 100 * time.Millisecond, 900 * time.Millisecond
	viewPage                = 256
	// mostTries is how often a channel or a file is tried that keeps changing.
	mostTries = 12
)

// pass is one goroutine's work on one workspace.
type pass struct {
	*Mover
	*region.Region
	workspace string
	lease     *lease
	// scheduled gives channels slack, and impatient returns errBusy rather than wait for another mover.
	scheduled, impatient bool

	tenant
	policy *policy.Policy
	// began is what the cutoffs count from.
	began protocol.TS

	counts   protocol.TieringCounts
	progress protocol.Progress
	report   func(protocol.Progress)
	yielded  time.Time
}

// tenant is what the shards say of a workspace.
type tenant struct {
	// shards are those in which it has channels.
	shards       []int
	backdatedAt  int64
	destructions uint64
}

func (t *tenant) add(shard int, usage *store.Usage) {
	t.shards, t.backdatedAt = append(t.shards, shard), max(t.backdatedAt, usage.BackdatedAt)
	t.destructions += usage.Destructions
}

func (m *Mover) newPass(workspace string) *pass {
	return &pass{Mover: m, Region: m.region, workspace: workspace, lease: m.newLease(), began: protocol.TSOf(m.region.Now()), yielded: time.Now()}
}

// findShards first flushes the region.
func (p *pass) findShards(ctx context.Context) error {
	if err := p.Flush(ctx); err != nil {
		return err
	}
	for shard := range p.Shards {
		rows, err := p.Store.Rows(ctx, store.ShardUsage(shard), []string{p.workspace})
		if err != nil {
			return err
		}
		for _, row := range rows {
			usage, err := store.Decode[store.Usage](row.Value)
			if err != nil {
				return err
			}
			p.add(shard, usage)
		}
	}
	return nil
}

// run takes the stages in order. It follows a flush of the region.
func (p *pass) run(ctx context.Context) error {
	w, err := p.Workspaces.Get(ctx, p.workspace)
	if err != nil {
		return err
	}
	p.policy = w.Record().Policy.OrDefault()
	failure := p.applyRetention(ctx)
	if p.Objects == nil {
		p.counts.NoStorageIn = []string{p.Name}
		return failure
	}
	stages := []func(context.Context) error{p.recoverAbandoned, p.moveDue, p.rewriteStale, p.mergeSmall, p.applyClass}
	return cmp.Or(failure, carryOn(ctx, stages, func(stage func(context.Context) error) error { return stage(ctx) }))
}

// carryOn does something for each item and returns the first failure, or else errBusy if
// any met another mover. It stops early only for what would fail the rest too.
func carryOn[T any](ctx context.Context, items []T, do func(T) error) error {
	var failure, busy error
	for _, item := range items {
		switch err := do(item); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errBusy):
			busy = err
		case endsPass(err):
			return err
		default:
			failure = cmp.Or(failure, err)
		}
	}
	return cmp.Or(failure, busy)
}

func endsPass(err error) bool {
	return slices.ContainsFunc([]protocol.Code{protocol.CodeColdUnavailable, protocol.CodeStorageFull, protocol.CodeUnavailable}, func(code protocol.Code) bool {
		return protocol.HasCode(err, code)
	})
}

// patiently is whileBusy, unless the pass is impatient.
func (p *pass) patiently(ctx context.Context, try func() error) error {
	if p.impatient {
		return try()
	}
	return whileBusy(ctx, try)
}

func overtaken(err error) bool { return protocol.HasCode(err, protocol.CodeOutOfOrder) }

func (p *pass) beginStage(name string) {
	p.progress = protocol.Progress{Stage: name}
	p.advance(0, 0)
}

func (p *pass) advance(done, total int64) {
	p.progress.Done += done
	if p.progress.Total = max(p.progress.Total+total, p.progress.Done); p.report != nil {
		p.report(p.progress)
	}
}

// yield follows each small step of work.
func (p *pass) yield(ctx context.Context) {
	if time.Since(p.yielded) >= workSpell {
		p.Load.Yield(ctx, longestYield)
		p.yielded = time.Now()
	}
}

// eachView visits a view of each of some channels, taken shortly before, until visit returns false.
func (p *pass) eachView(ctx context.Context, ids []string, visit func(i int, view *channel.View) (more bool)) error {
	for first := 0; first < len(ids); first += viewPage {
		views, err := p.Views(ctx, p.workspace, ids[first:min(len(ids), first+viewPage)])
		if err != nil {
			return err
		}
		for i, view := range views {
			if !visit(first+i, view) {
				return nil
			}
		}
	}
	return nil
}

// send runs a command, and waits while chat has no room for it. A refusal because the channel
// has changed is no error.
func (p *pass) send(ctx context.Context, channelID string, command channel.Command) (accepted bool, _ error) {
	err := chat.Persist(ctx, func() error {
		_, err := p.Chat.Do(ctx, channelID, command)
		if accepted = err == nil; overtaken(err) {
			return nil
		}
		return err
	})
	return accepted, err
}

// unlessChanged explains a failure to read through a view by what has happened since, if it can.
func (p *pass) unlessChanged(ctx context.Context, view *channel.View, err error) error {
	now, viewErr := p.Chat.SystemView(ctx, view.ID)
	if viewErr != nil || endsPass(err) {
		return err
	}
	if view.SweptBy(now) || view.Marks.ColdThrough() != now.Marks.ColdThrough() {
		return channel.Overtaken()
	}
	return err
}
