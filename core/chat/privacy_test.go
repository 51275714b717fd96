package chat

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// oneDevice knows a device of ann's, and none of anyone else's.
type oneDevice struct{ People }

func (oneDevice) Disabled(context.Context, string, []string) (map[string]bool, error) {
	return nil, nil
}

func (oneDevice) Blockers(context.Context, string, []string, string) (map[string]bool, error) {
	return nil, nil
}

func (oneDevice) KnownEnabled(string, string) bool { return true }

func (oneDevice) Devices(_ context.Context, _, user string) ([]string, error) {
	return map[string][]string{"ann": {"phone"}}[user], nil
}

func (r *rig) say(c channel.Caller, send protocol.SendRequest) *protocol.Sent {
	send.ChannelID, send.Text = "c", cmp.Or(send.Text, "x")
	return must(r.Send(r.t.Context(), c, &send))(r.t)
}

func (r *rig) mark(c channel.Caller, receipt protocol.ReceiptRequest) {
	must(r.MoveCursor(r.t.Context(), c, "c", &receipt))(r.t)
}

func (r *rig) listed() []protocol.Message {
	return must(r.Messages(r.t.Context(), as("bob"), "c", Window{}, Page{}))(r.t).Messages
}

func TestAnsweringDoesNotCountAsHavingReceived(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindGroup, Temporary: true})
		r.say(as("ann"), protocol.SendRequest{})
		r.say(as("bob"), protocol.SendRequest{})
		last := r.say(backend, protocol.SendRequest{AsUser: "bob"})
		r.mark(as("ann"), protocol.ReceiptRequest{Seq: last.Seq, Status: protocol.StatusDelivered, Device: "phone"})
		if r.pass(time.Minute); len(r.listed()) != 3 {
			r.t.Fatalf("%d messages are left for a member who never had the first", len(r.listed()))
		}
		r.mark(as("bob"), protocol.ReceiptRequest{Seq: last.Seq, Status: protocol.StatusDelivered})
		own := r.say(as("bob"), protocol.SendRequest{})
		r.mark(as("ann"), protocol.ReceiptRequest{Seq: own.Seq, Status: protocol.StatusDelivered, Device: "phone"})
		if r.pass(time.Minute); len(r.listed()) != 0 {
			r.t.Errorf("%d messages are left that everyone has", len(r.listed()))
		}
	})
}

func TestHiddenReadLeavesNoTrace(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindGroup})
		bob, sent := as("bob"), r.say(as("ann"), protocol.SendRequest{})
		bob.HidesReads = true
		r.mark(bob, protocol.ReceiptRequest{Seq: sent.Seq, Status: protocol.StatusDelivered})
		since := r.Service.now()
		r.pass(time.Second)
		r.mark(bob, protocol.ReceiptRequest{Seq: sent.Seq, Status: protocol.StatusRead})
		moved := func(user string) []protocol.Receipt {
			return must(r.viewWith(r.t.Context(), as(user), "c", channel.Query{WithMembers: true, MovedAfter: since}))(r.t).Receipts(since)
		}
		if hers, his := moved("ann"), moved("bob"); len(hers) != 0 || len(his) != 1 || his[0].Seq != sent.Seq {
			r.t.Errorf("she is told of %v, and his own devices of %v", hers, his)
		}
		r.say(backend, protocol.SendRequest{AsUser: "bob"})
		if got := must(r.Members(r.t.Context(), as("ann"), "c", Page{}))(r.t).Members[1]; got.ReadSeq != 1 {
			r.t.Errorf("after a post in his name she sees %+v", got)
		}
	})
}

// hook is a slow screen that refuses everything once it is shut.
type hook struct{ shut bool }

func (*hook) Applies(string, []string) bool { return true }

func (h *hook) Screen(context.Context, channel.Caller, *channel.View, *Draft) error {
	if time.Sleep(time.Second); h.shut {
		return protocol.Errorf(protocol.CodeForbidden, "no")
	}
	return nil
}

func TestScreeningUndoesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		t, h := r.t, new(hook)
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindPrivate})
		r.Screens = []Screen{h}
		send := protocol.SendRequest{Text: "password", IdempotencyKey: "k"}
		sent, redaction, overtaken := r.say(as("ann"), send), shard.NewWaiter(), shard.NewWaiter()
		check(t, r.StartEdit(as("ann"), sent.Ref(), &protocol.EditRequest{Text: new("redacted")}, redaction))
		check(t, r.StartEdit(as("ann"), sent.Ref(), &protocol.EditRequest{Metadata: protocol.RawJSON("{}")}, overtaken))
		must(redaction.Wait(t.Context()))(t)
		if _, err := overtaken.Wait(t.Context()); !protocol.HasCode(err, protocol.CodeOutOfOrder) || r.listed()[0].Text != "redacted" {
			t.Errorf("the second edit gave %v, and left %v", err, r.listed())
		}
		h.shut = true
		if again := r.say(as("ann"), send); *again != *sent {
			t.Errorf("a retry gave %v, want %v", again, sent)
		}
		if _, err := r.Send(t.Context(), as("ann"), &protocol.SendRequest{ChannelID: "c", Text: "x", IdempotencyKey: "new"}); !protocol.HasCode(err, protocol.CodeForbidden) {
			t.Errorf("a new message gave %v", err)
		}
	})
}

func TestThreadsEndWithAStayAndZeroIsNone(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindPublic})
		r.say(as("bob"), protocol.SendRequest{ThreadTS: r.say(as("ann"), protocol.SendRequest{}).TS})
		must(r.RemoveMember(t.Context(), backend, "c", "bob"))(t)
		must(r.AddMembers(t.Context(), backend, "c", &protocol.AddMembersRequest{UserIDs: []string{"bob"}}))(t)
		r.say(as("bob"), protocol.SendRequest{ThreadTS: r.say(as("ann"), protocol.SendRequest{}).TS})
		if threads := must(r.Threads(t.Context(), as("bob"), Page{}))(t).Threads; len(threads) != 1 {
			t.Errorf("after coming back he follows %v", threads)
		}
		if _, err := r.Replies(t.Context(), as("bob"), protocol.MessageRef{ChannelID: "c"}, Page{}); !protocol.HasCode(err, protocol.CodeInvalidArgument) {
			t.Errorf("the thread at ts 0 gave %v", err)
		}
	})
}
