package shard

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

// Backdating is how far in the past a channel can be filed by age without its
// workspace's usage saying so.
const Backdating = time.Hour

// tenant is what a shard keeps of a workspace. Once its batch is in flight it never changes.
type tenant struct {
	policy *policy.Policy
	usage  *store.Usage
}

func (s *shard) loadTenants(ctx context.Context) error {
	s.tenants = make(map[string]*tenant)
	at := func(name []byte) *tenant {
		if s.tenants[string(name)] == nil {
			s.tenants[string(name)] = &tenant{usage: new(store.Usage)}
			s.settled.Store(string(name), s.tenants[string(name)])
		}
		return s.tenants[string(name)]
	}
	err := history.EachRow(ctx, s.Store, store.ShardUsage(s.number), func(row *store.Entry) error { return at(row.Name).usage.UnmarshalVT(row.Value) })
	if err != nil {
		return err
	}
	return history.EachRow(ctx, s.Store, store.ShardPolicies(s.number), func(row *store.Entry) (err error) {
		at(row.Name).policy, err = policy.Decode(row.Value)
		return err
	})
}

func (t *tenant) getPolicy() *policy.Policy {
	if t == nil {
		return nil
	}
	return t.policy
}

// committedTenant returns a workspace as the journal has it, or nil. Any goroutine may call it.
func (s *shard) committedTenant(workspace string) *tenant {
	known, _ := s.settled.Load(workspace)
	t, _ := known.(*tenant)
	return t
}

// changeTenant returns a workspace, to be changed by a batch.
func (s *shard) changeTenant(b *batch, workspace string) *tenant {
	if t := b.tenants[workspace]; t != nil {
		return t
	}
	t := &tenant{usage: new(store.Usage)}
	if was := s.tenants[workspace]; was != nil {
		t.policy, t.usage = was.policy, was.usage.CloneVT()
	}
	if b.tenants == nil {
		b.tenants = make(map[string]*tenant, 1)
	}
	b.tenants[workspace], s.tenants[workspace] = t, t
	return t
}

func (s *shard) countUsage(b *batch, tx *channel.Tx, now protocol.TS) {
	if tx.FiledAt != 0 && tx.FiledAt < int64(now)-Backdating.Microseconds() {
		tx.Usage.BackdatedAt = int64(now)
	}
	if tx.Usage.SizeVT() > 0 {
		s.changeTenant(b, tx.ID.Workspace).usage.Add(&tx.Usage)
	}
}

// journalUsage ends the deciding of a batch.
func (s *shard) journalUsage(b *batch) {
	for workspace, t := range b.tenants {
		// A row is never empty, or it would count as removed.
		t.usage.BackdatedAt = max(t.usage.BackdatedAt, 1)
		b.commit.Rows = append(b.commit.Rows, store.ShardUsage(s.number).Row(workspace).Holding(store.Encode(t.usage)))
	}
}

// adoption is a policy, or else the usage of a workspace that has been moved here, on its way into a shard's journal.
type adoption struct {
	workspace string
	policy    *policy.Policy
	encoded   []byte
	usage     *store.Usage
}

// adopt puts a later policy in force, from the first command of the batch.
func (s *shard) adopt(b *batch, a *adoption) {
	if a.usage != nil {
		s.changeTenant(b, a.workspace).usage = a.usage.CloneVT()
	} else if a.policy.Revision > s.tenants[a.workspace].getPolicy().OrDefault().Revision {
		s.changeTenant(b, a.workspace).policy = a.policy
		b.commit.Rows = append(b.commit.Rows, store.ShardPolicies(s.number).Row(a.workspace).Holding(a.encoded))
		b.bytes += len(a.encoded)
	}
}

// Adopt returns nil once a shard's journal has a workspace's policy, or a later one. From
// then on every owner of the shard decides by it.
func (set *Set) Adopt(ctx context.Context, number int, workspace string, p *policy.Policy) error {
	s := set.shards[number].Load()
	if s == nil {
		return ErrNotOwner
	}
	if s.committedTenant(workspace).getPolicy().OrDefault().Revision >= p.Revision {
		return nil
	}
	encoded, err := protocol.Marshal(p)
	if err != nil {
		return err
	}
	return s.await(ctx, &peek{adoption: &adoption{workspace: workspace, policy: p, encoded: encoded}})
}

// Usage returns what a shard that is served here stores of a workspace.
func (set *Set) Usage(number int, workspace string) *store.Usage {
	if t := set.shards[number].Load().committedTenant(workspace); t != nil {
		return t.usage
	}
	return nil
}

// Flush returns nil once the store shows all that a shard had committed at the call.
func (set *Set) Flush(ctx context.Context, number int) error {
	s := set.shards[number].Load()
	if s == nil {
		return ErrNotOwner
	}
	for end := (&Feed{shard: s}).End(); !s.projector.reached(end); {
		wake.Poke(s.projector.hurry)
		select {
		case <-time.After(time.Millisecond):
		case <-s.ended:
			return ErrNotOwner
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
