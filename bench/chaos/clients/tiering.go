package clients

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	betweenPasses = 3 * time.Second
	jobPoll       = 300 * time.Millisecond
	runsPath      = "/v1/admin/tiering/runs"
)

// librarian has a workspace alone, with a channel named for each region. Nothing changes
// there between a read and its repeat, and what a pass moves is what was read.
var librarian = protocol.Identity{Workspace: "shelves", User: "librarian", Role: protocol.RoleAdmin}

func (c *Clients) keepTiering(ctx context.Context, random *rand.Rand) {
	for t := c.newTurn(random); command.Sleep(ctx, betweenPasses) == nil; {
		_, err := t.pass(ctx, admin, history.Other, func() {})
		if err == nil {
			_, err = t.shelve(ctx, pick(random, regions))
		}
		c.complain(ctx, err)
	}
}

// pass runs tiering to its end, which a fault may make a failure.
func (t *turn) pass(ctx context.Context, as protocol.Identity, op history.Op, meanwhile func()) (protocol.TieringRun, error) {
	call := history.Call{Op: op, Text: "pass", User: as.User, Began: t.record.Now()}
	step := history.Call{Op: history.Other, Text: "tiering"}
	run, err := insist[protocol.TieringRun](ctx, t, step, post(as, runsPath, nil), nil)
	for err == nil && run.State.Active() {
		meanwhile()
		if err = command.Sleep(ctx, jobPoll); err == nil {
			run, err = insist[protocol.TieringRun](ctx, t, step, get(as, "%s/%s", runsPath, run.ID), nil)
		}
	}
	if call.Seq = uint64(run.Result.MovedEvents); err == nil && run.State != protocol.JobDone {
		t.finish(&call, fmt.Errorf("the pass is %s: %v", run.State, run.Error)) //nolint:errorlint // its code is not this call's
	} else {
		t.finish(&call, err)
	}
	return run, err
}

// shelve adds to a channel, and reads that before, during and after a pass. It reports
// whether the pass moved anything.
func (t *turn) shelve(ctx context.Context, id string) (moved bool, _ error) {
	root, err := t.fillShelf(ctx, id)
	if err != nil {
		return false, err
	}
	reads := []request{
		get(librarian, "/v1/channels/%s/events?after=%d", id, max(root.Seq, pageItems)-pageItems),
		get(librarian, "/v1/channels/%s/messages?limit=%d", id, pageItems),
		get(librarian, "/v1/channels/%s/threads/%v", id, root.TS),
	}
	compare := func(r request) error {
		call := history.Call{Op: history.Compare, Text: fmt.Sprintf("%s after seq %d", r.path, root.Seq)}
		_, err := ask(ctx, t, call, r, func(call *history.Call, body *[]byte) { call.Digest = fmt.Sprintf("%x", sha256.Sum256(*body)) })
		return err
	}
	compareAll := func() (err error) {
		for i := 0; i < len(reads) && err == nil; i++ {
			err = persist(ctx, func() error { return compare(reads[i]) })
		}
		return err
	}
	var run protocol.TieringRun
	err = inTurn(compareAll, func() error { return command.Sleep(ctx, time.Duration(soon)) }, func() (err error) {
		run, err = t.pass(ctx, librarian, history.Tier, func() { _ = compare(pick(t.random, reads)) })
		return err
	}, compareAll)
	return run.Result.MovedEvents > 0, err
}

// fillShelf adds a thread, an edited message and a deleted one. A try that lands late
// changes nothing, since each write is repeated as it was until it is acknowledged.
func (t *turn) fillShelf(ctx context.Context, id string) (root protocol.Sent, _ error) {
	call := history.Call{Op: history.Other, Text: "shelve"}
	say := func(sent, root *protocol.Sent) func() error {
		return func() (err error) {
			text := t.newText()
			body := protocol.SendRequest{ChannelID: id, Text: text, IdempotencyKey: text, ThreadTS: root.TS}
			*sent, err = insist[protocol.Sent](ctx, t, call, post(librarian, "/v1/messages", body), nil)
			return err
		}
	}
	var top, reply, edited, deleted protocol.Sent
	err := inTurn(say(&root, &top), say(&reply, &root), say(&edited, &top), say(&deleted, &top), say(&reply, &root), func() error {
		return t.order(ctx, call, request{librarian, http.MethodPatch, messagePath(id, edited.TS), protocol.EditRequest{Text: new(t.newText())}})
	}, func() error {
		return t.order(ctx, call, request{librarian, http.MethodDelete, messagePath(id, deleted.TS), nil})
	})
	return root, err
}
