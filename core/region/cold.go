package region

import (
	"context"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/store"
)

// TieringRun is the job of a pass that an admin has asked for. Its result is a protocol.TieringCounts.
const TieringRun jobs.Kind = "tiering run"

const forgetCall = "region.forget"

// ForgetColdFile has this node, and every core that can be reached, drop what it has cached
// of a file that is gone. No read is answered from that in any case.
func (r *Region) ForgetColdFile(ctx context.Context, key string) {
	_, _ = r.serveForget(ctx, []byte(key))
	r.Peers.Everywhere(ctx, forgetCall, []byte(key))
}

func (r *Region) serveForget(_ context.Context, key []byte) ([]byte, error) {
	if archive, caches := r.Chat.Backend.HistoryIn(r.Name).Archive.(store.Forgetter); caches {
		archive.Forget(string(key))
	}
	return nil, nil
}
