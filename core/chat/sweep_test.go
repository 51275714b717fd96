package chat

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// attaching is a screen that takes every file to be the sender's.
type attaching struct{}

func (attaching) Applies(_ string, fileIDs []string) bool { return len(fileIDs) > 0 }

func (attaching) Screen(_ context.Context, _ channel.Caller, _ *channel.View, draft *Draft) error {
	time.Sleep(time.Second)
	for _, id := range draft.FileIDs {
		draft.Files = append(draft.Files, protocol.File{ID: id})
	}
	return nil
}

func (r *rig) create(request protocol.CreateChannelRequest) store.ChannelID {
	r.Screens, request.ID, request.Members = []Screen{attaching{}}, "c", []string{"ann", "bob"}
	_, _, err := r.CreateChannel(r.t.Context(), backend, &request)
	check(r.t, err)
	return store.ChannelID{Workspace: "w", ID: "c"}
}

func (r *rig) storedEvents(id store.ChannelID) int {
	return len(must(r.disk.Events(r.t.Context(), id, 1, store.Range{From: 1, Through: 99, Limit: 99, MaxBytes: 1 << 20}))(r.t))
}

func TestSendWaitsBehindOneThatIsScreened(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindPrivate})
		slow, next := shard.NewWaiter(), shard.NewWaiter()
		check(t, r.StartSend(as("ann"), &protocol.SendRequest{ChannelID: "c", Files: []string{"f"}}, slow))
		check(t, r.StartSend(as("ann"), &protocol.SendRequest{ChannelID: "c", Text: "next"}, next))
		other := must(r.Send(t.Context(), as("bob"), &protocol.SendRequest{ChannelID: "c", Text: "other"}))(t)
		if got := [...]uint64{other.Seq, must(slow.Wait(t.Context()))(t).Seq, must(next.Wait(t.Context()))(t).Seq}; got != [...]uint64{2, 3, 4} {
			t.Errorf("another user's, the screened and the next message have seqs %d", got)
		}
	})
}

func TestDeletedChannelIsKeptUntilThePolicyLetsItGo(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		ctx, id := t.Context(), r.create(protocol.CreateChannelRequest{Kind: protocol.KindPublic, Name: "secret plans"})
		must(r.Send(ctx, as("ann"), &protocol.SendRequest{ChannelID: "c", Text: "kept", Files: []string{"kept"}}))(t)
		must(r.RemoveMember(ctx, as("bob"), "c", "bob"))(t)
		must(r.UpdateChannel(ctx, backend, "c", &protocol.UpdateChannelRequest{DisappearAfter: new(protocol.Duration(time.Hour))}))(t)
		must(r.Send(ctx, as("ann"), &protocol.SendRequest{ChannelID: "c", Text: "fleeting", Files: []string{"fleeting"}}))(t)
		must(r.DeleteChannel(ctx, backend, "c"))(t)
		r.restart()
		if r.pass(2 * time.Minute); r.storedEvents(id) != 6 {
			t.Fatalf("deleting the channel left %d events before any was to expire", r.storedEvents(id))
		}
		r.skew.Add(int64(time.Hour))
		r.pass(2 * time.Minute)
		stays := func() int { return len(must(r.disk.ScanRows(ctx, id.Stays(), store.RowRange{Limit: 9}))(t)) }
		if r.storedEvents(id) != 4 || stays() != 2 || !slices.Equal(r.destroyed.files, []string{"fleeting"}) || !must(r.HasFile(ctx, id, "kept"))(t) {
			t.Fatalf("within the grace, %d events and %d stays are left, and the files %q have gone", r.storedEvents(id), stays(), r.destroyed.files)
		}
		if ids := must(r.disk.ChannelsOf(ctx, "w", "ann"))(t); len(ids) > 0 {
			t.Errorf("a member is still listed in %q", ids)
		}

		r.skew.Add(int64(policy.DeletedChannelGrace))
		r.pass(2 * time.Minute)
		summary := must(r.disk.Channel(ctx, id))(t)
		if r.storedEvents(id) != 0 || stays() != 0 || len(r.destroyed.files) != 2 || summary.Info.Name != "" || summary.Marks.Due() != 0 {
			t.Errorf("after it, %d events, %d stays and %v are left, and the files %q have gone", r.storedEvents(id), stays(), summary, r.destroyed.files)
		}
	})
}
