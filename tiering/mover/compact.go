package mover

import (
	"cmp"
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

// compactInterval spares a store from which something expires every hour from being rewritten as often.
const compactInterval = 24 * time.Hour

// compacted is a workspace's count of destructions when the region's last compaction began.
// A pass cannot go by what it destroyed itself, since owners destroy most of what expires.
type compacted struct {
	Destructions uint64 `json:"destructions"`
}

func compactedName(workspace string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "tiering-compacted"}
}

func (m *Mover) compactFor(ctx context.Context, workspace string) error {
	p := m.newPass(workspace)
	err := p.findShards(ctx)
	if err == nil {
		_, err = m.compactIfOwed(ctx, map[string]*tenant{workspace: &p.tenant})
	}
	return err
}

func (m *Mover) compactDaily(ctx context.Context) error {
	if m.region.Now().Sub(m.compactedAt).Abs() < compactInterval {
		return nil
	}
	tenants, err := m.tenants(ctx)
	if err != nil {
		return err
	}
	done, err := m.compactIfOwed(ctx, tenants)
	if done {
		m.compactedAt = m.region.Now()
	}
	return err
}

// compactIfOwed compacts if anything of some workspaces has been destroyed since it last did.
func (m *Mover) compactIfOwed(ctx context.Context, tenants map[string]*tenant) (done bool, err error) {
	var owed []string
	for workspace, t := range tenants {
		last, err := get[compacted](ctx, m.region.Store, compactedName(workspace))
		if err != nil {
			return false, err
		}
		if cmp.Or(last, new(compacted)).Destructions != t.destructions {
			owed = append(owed, workspace)
		}
	}
	if owed == nil {
		return false, nil
	}
	if err := m.region.Compact(ctx); err != nil {
		return false, err
	}
	for i := 0; i < len(owed) && err == nil; i++ {
		err = put(ctx, m.region.Store, compactedName(owed[i]), &compacted{tenants[owed[i]].destructions})
	}
	return true, err
}
