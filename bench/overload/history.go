package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// checkHistories compares each group's history with its devices' acks, and returns how
// many messages there are.
func checkHistories(ctx context.Context, t *target.Target, devices []*device) (total int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for _, d := range devices {
		total += len(d.acked)
	}
	pairs := slices.Collect(slices.Chunk(devices, 2))
	return total, command.Each(ctx, len(pairs), runtime.NumCPU(), func(ctx context.Context, i int) error {
		a, b := pairs[i][0], pairs[i][1]
		client, err := t.Client(a.user, protocol.RoleMember, 0)
		if err != nil {
			return err
		}
		acked, missing := map[string]map[uint64]ticket{a.user: a.acked, b.user: b.acked}, len(a.acked)+len(b.acked)
		for message, err := range client.Messages(ctx, a.channelID, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
			if err != nil {
				return err
			}
			if sent, known := acked[message.UserID][message.Seq]; !known || message.Text != sent.text() {
				return fmt.Errorf("seq %d of %s is not a message that was acknowledged", message.Seq, a.channelID)
			}
			missing--
		}
		if missing != 0 {
			return fmt.Errorf("%s lacks %d acknowledged messages", a.channelID, missing)
		}
		return nil
	})
}
