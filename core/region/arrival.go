package region

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
)

const rereadCall = "region.reread"

// ShareRecord returns nil once every core that can be reached has a workspace's latest record.
func (r *Region) ShareRecord(ctx context.Context, workspace string) error {
	for _, answer := range r.Peers.Everywhere(ctx, rereadCall, []byte(workspace)) {
		if answer.Err != nil {
			return fmt.Errorf("core %s did not read the workspace's record: %w", answer.Core, answer.Err)
		}
	}
	return nil
}

func (r *Region) serveReread(ctx context.Context, workspace []byte) ([]byte, error) {
	_, err := r.Workspaces.Latest(ctx, string(workspace))
	return nil, err
}

// Receive returns nil once each of this region's shards decides by a workspace's policy, which
// may be nil. Those that are given a usage also take in the rows that were stored for them.
func (r *Region) Receive(ctx context.Context, workspace string, p *policy.Policy, usage map[int]*store.Usage) error {
	_, err := r.ask(ctx, question{Regions: []string{r.Name}, Workspace: workspace, Policy: p, Arrived: usage})
	return err
}
