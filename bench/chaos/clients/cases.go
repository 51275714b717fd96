package clients

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/check"
	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	betweenCases = 8 * time.Second
	caseMessages = 3
)

// protection is what keeps a case's messages.
type protection int

const (
	channelHold protection = iota
	userHold
	minimumRetention
	protections
)

// legalCase is a channel that is protected and condemned, and its twin, which is only
// condemned. Each has one member, who has its id and is in no other.
type legalCase struct {
	id, region string
	protection protection
	// erased says that the member is erased, and otherwise retention expires the channel.
	erased bool
	// late puts the protection after the sentence, when it covers only what is still to come.
	late     bool
	released bool
}

func (c *Clients) keepOpeningCases(ctx context.Context, random *rand.Rand) {
	for n := 1; command.Sleep(ctx, betweenCases) == nil; n++ {
		l := legalCase{id: fmt.Sprint("case-", n), region: pick(random, regions), protection: protection(random.IntN(int(protections)))}
		l.erased = l.protection == minimumRetention || random.IntN(2) == 0
		l.late = !l.erased && random.IntN(2) == 0
		l.released = l.protection != minimumRetention && random.IntN(4) == 0
		c.complain(ctx, c.newTurn(random).open(ctx, l))
	}
}

func (t *turn) open(ctx context.Context, l legalCase) error {
	both := func(do func(id string) error) func() error {
		return func() error {
			return inTurn(func() error { return do(l.id) }, func() error { return do(l.id + check.TwinSuffix) })
		}
	}
	create := both(func(id string) error { return t.create(ctx, id, l.region, id) })
	talk := both(func(id string) (err error) {
		for i := 0; i < caseMessages && err == nil; i++ {
			_, err = t.post(ctx, &channel{id: id}, t.draft(id), nil)
		}
		return err
	})
	first, second := func() error { return t.protect(ctx, l) }, both(func(id string) error { return t.condemn(ctx, l, id) })
	if l.late {
		first, second = second, first
	}
	if err := inTurn(create, talk, first, second, talk); err != nil {
		return err
	}
	if !l.erased {
		t.expiring = append(t.expiring, l)
	}
	if !l.released {
		return nil
	}
	return t.order(ctx, history.Call{Op: history.Release, Channel: l.id}, post(counsel, "/v1/admin/holds/"+l.id+"/release", nil))
}

func (t *turn) protect(ctx context.Context, l legalCase) error {
	r := setRetention(admin, l.id, protocol.Retention{KeepAtLeast: new(protocol.Duration(24 * time.Hour))})
	switch l.protection {
	case channelHold:
		r = post(counsel, "/v1/admin/holds", protocol.HoldRequest{Matter: l.id, Scope: protocol.Scope{Channels: []string{l.id}}})
	case userHold:
		r = post(counsel, "/v1/admin/holds", protocol.HoldRequest{Matter: l.id, Scope: protocol.Scope{Users: []string{l.id}}})
	}
	return t.order(ctx, history.Call{Op: history.Protect, Channel: l.id, Text: r.path}, r)
}

func (t *turn) condemn(ctx context.Context, l legalCase, id string) error {
	r := setRetention(admin, id, protocol.Retention{DeleteAfter: &soon})
	if l.erased {
		r = post(counsel, "/v1/admin/erasures", protocol.ErasureRequest{UserID: id, Confirm: true})
	}
	return t.order(ctx, history.Call{Op: history.Condemn, Channel: id, Text: r.path}, r)
}

// setRetention changes one channel's settings, or with no id the workspace's.
func setRetention(as protocol.Identity, channelID string, settings protocol.Retention) request {
	return request{as, http.MethodPatch, "/v1/admin/retention", protocol.RetentionChange{ChannelID: channelID, Retention: settings, Confirm: true}}
}
