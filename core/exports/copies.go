package exports

import (
	"context"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/protocol"
)

// Copies returns what each export that has a share in this region covers, by id.
func (s Service) Copies(ctx context.Context, workspace string) (map[string]Order, error) {
	orders := make(map[string]Order)
	for after := ""; ; {
		page, err := s.Jobs.List(ctx, workspace, Kind, []string{s.Name}, after, listPage)
		for i := 0; i < len(page) && err == nil; i++ {
			part := page[i][0]
			if after = part.ID; part.State.Active() || len(part.Result) > 0 {
				orders[part.ID], err = jobs.Decode[Order](part.Request)
			}
		}
		if err != nil || len(page) < listPage {
			return orders, err
		}
	}
}

// Revoke deletes this region's objects of an export that has ended. Its record stays, to
// tell one who comes for it why.
func (s Service) Revoke(ctx context.Context, part *jobs.Part, erasureID string) error {
	why := protocol.Errorf(protocol.CodeConflict, "the export was deleted by erasure %s, since it had some of what that destroyed: export again", erasureID)
	if err := s.Jobs.Void(ctx, part, why); err != nil {
		return err
	}
	return s.Purge(ctx, part.ID)
}
