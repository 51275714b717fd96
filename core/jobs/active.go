package jobs

import (
	"context"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Active returns the local region's parts of a kind that are queued or running, in every workspace.
func (q *Queue) Active(ctx context.Context, kind Kind) (active []*Part, _ error) {
	local := q.Peers.LocalRegion()
	for after := (store.RecordName{Group: activeName(kind, "", "").Group}); ; {
		entries, err := q.Peers.RegistryIn(local).List(ctx, after, listPage)
		for _, entry := range entries {
			after.Name = string(entry.Name)
			workspace, id, _ := strings.Cut(after.Name, "\n")
			switch parts, err := q.Get(ctx, workspace, kind, []string{local}, id); {
			case protocol.HasCode(err, protocol.CodeNotFound):
			case err != nil:
				return nil, err
			case parts[0].State.Active():
				active = append(active, parts[0])
			}
		}
		if len(entries) < listPage {
			return active, err
		}
	}
}

// CheckRoom refuses a job of a kind of which too many are waiting.
func (q *Queue) CheckRoom(ctx context.Context, s Submission) error {
	for _, region := range s.Regions {
		waiting, err := q.Peers.RegistryIn(region).List(ctx, activeName(s.Kind, s.Workspace, ""), maxActive)
		if err != nil {
			return err
		}
		if len(waiting) == maxActive && strings.HasPrefix(string(waiting[maxActive-1].Name), s.Workspace+"\n") {
			return protocol.Errorf(protocol.CodeConflict, "%d jobs of this kind are waiting in region %s, which is the limit", maxActive, region)
		}
	}
	return nil
}
