package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCoreThatLeavesMovesOnlyItsOwnShards(t *testing.T) {
	var cores []*Peer
	for i := range 4 {
		cores = append(cores, &Peer{Name: fmt.Sprint("core-", i), Region: "r", Shards: 256, Serving: true})
	}
	before := newTopology(cores[0], cores[1:]).owners["r"]
	// Another core's view, without the first.
	after := newTopology(cores[3], []*Peer{cores[2], {Name: cores[0].Name, Region: "r", Shards: 256}, cores[1]}).owners["r"]
	shares := make(map[*Peer]int)
	for number, owner := range before {
		if shares[owner]++; (after[number] != owner) != (owner == cores[0]) {
			t.Errorf("shard %d went from %s to %s", number, owner.Name, after[number].Name)
		}
	}
	for _, core := range cores {
		if shares[core] < 40 {
			t.Errorf("%s has only %d of 256 shards", core.Name, shares[core])
		}
	}
}

func TestCommandsCrossWhole(t *testing.T) {
	caller := channel.Caller{Identity: protocol.Identity{Workspace: "w", User: "u", Role: protocol.RoleServer}, Settings: &protocol.Settings{MembersCanPost: true}, RelayKey: "r", Device: "d", HidesReads: true}
	object := protocol.RawJSON(`{"a":1}`)
	create, err := channel.NewCreate(caller, &protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"b"}, Name: "n", Metadata: object})
	check(t, err)
	create.Blockers = []string{"b"}
	for _, command := range []channel.Command{
		&channel.Post{
			Caller: caller, Files: []*store.File{{Id: "f"}},
			Request: &protocol.SendRequest{Text: "t", IdempotencyKey: "k", AfterKey: "j", AsUser: "b", ThreadTS: 5, Blocks: []protocol.RawJSON{object}, Metadata: object},
		},
		&channel.MoveCursor{Caller: caller, Request: protocol.ReceiptRequest{Seq: 3, Status: protocol.StatusRead}},
		create,
		&channel.Update{Caller: caller, Request: protocol.UpdateChannelRequest{Name: new(""), Archived: new(false), DisappearAfter: new(protocol.Never)}},
		&channel.Update{Caller: caller, Request: protocol.UpdateChannelRequest{Metadata: protocol.RawJSON("null")}},
		&channel.Edit{Caller: caller, TS: 7, Request: protocol.EditRequest{Blocks: &[]protocol.RawJSON{}}},
		&channel.React{Caller: caller, TS: 7, Emoji: "x", Remove: true},
		&channel.Expire{Caller: caller, At: 7},
		&channel.DeleteChannel{Caller: caller},
		&channel.AddMembers{Caller: caller, Users: []string{"a", "b"}},
		&channel.RemoveMember{Caller: caller, Target: "a"},
	} {
		wire, err := encodeCommand(command)
		check(t, err)
		encoded, err := wire.MarshalVT()
		check(t, err)
		wire = new(Command)
		check(t, wire.UnmarshalVT(encoded))
		if got, err := decodeCommand("w", wire); err != nil || !reflect.DeepEqual(got, command) {
			t.Errorf("%+v came out as %+v, %v", command, got, err)
		}
	}
}

// emptyStore has no record of any workspace.
type emptyStore struct{ store.Store }

func (emptyStore) Get(context.Context, store.RecordName) ([]byte, error) { return nil, nil }

// forwardTo sends some texts through a node whose region's only owner is answer.
func forwardTo(t *testing.T, answer func(texts, keys []string) ([]error, error), texts ...string) (errs []error) {
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		n := New(Config{Name: "front", Region: "r", HomeRegion: "r", Shards: shard.NewSet(shard.Config{Store: emptyStore{}, Load: new(overload.Gauge)}, 1), Logger: logger})
		defer func() { check(t, n.Close(t.Context())) }()
		owner := &Peer{Name: "owner", Region: "r", Shards: 1, Serving: true, Call: func(_ context.Context, _ uint32, body []byte) ([]byte, error) {
			var forward Forward
			check(t, forward.UnmarshalVT(body))
			var texts, keys []string
			for _, command := range forward.Commands {
				texts, keys = append(texts, command.GetPost().Text), append(keys, command.RelayKey)
			}
			failures, err := answer(texts, keys)
			var outcomes Outcomes
			for _, failure := range failures {
				outcomes.Outcomes = append(outcomes.Outcomes, encodeOutcome(outcome{err: failure}))
			}
			encoded, _ := outcomes.MarshalVT()
			return encoded, err
		}}
		n.SetPeers(func() []*Peer { return []*Peer{owner} })
		var requests []*shard.Request
		var waiters []shard.Waiter
		for i, text := range texts {
			post := &channel.Post{Caller: channel.Caller{Settings: new(protocol.Settings)}, Request: &protocol.SendRequest{Text: text}}
			waiters = append(waiters, shard.NewWaiter())
			requests = append(requests, &shard.Request{Channel: store.ChannelID{Workspace: "w", ID: "c"}, Command: post, Replier: waiters[i]})
		}
		check(t, n.Submit(requests...))
		for _, w := range waiters {
			_, err := w.Wait(t.Context())
			errs = append(errs, err)
		}
	})
	return errs
}

func TestRetryKeepsOrderAndKeys(t *testing.T) {
	var calls [][]string
	keyOf := make(map[string]string)
	errs := forwardTo(t, func(texts, keys []string) ([]error, error) {
		for i, text := range texts {
			if earlier, seen := keyOf[text]; keys[i] == "" || (seen && earlier != keys[i]) {
				t.Errorf("%s had the key %q, and then %q", text, earlier, keys[i])
			}
			keyOf[text] = keys[i]
		}
		switch calls = append(calls, texts); len(calls) {
		case 1:
			return nil, ErrNoAnswer
		case 2:
			return []error{nil, shard.ErrNotOwner, shard.ErrNotOwner}, nil
		default:
			return make([]error, len(texts)), nil
		}
	}, "a", "b", "c")
	if want := [][]string{{"a", "b", "c"}, {"a", "b", "c"}, {"b", "c"}}; errors.Join(errs...) != nil || !slices.EqualFunc(calls, want, slices.Equal) {
		t.Errorf("calls %q gave %v", calls, errs)
	}
}

func TestForwardingGivesUpAfterFiveRetries(t *testing.T) {
	calls := 0
	errs := forwardTo(t, func(_, _ []string) ([]error, error) {
		calls++
		return []error{shard.ErrNotOwner}, nil
	}, "a")
	if refusal := protocol.AsError(errs[0]); calls != 6 || refusal.Code != protocol.CodeUnavailable || !refusal.Retryable() {
		t.Errorf("%d calls gave %v", calls, errs[0])
	}
}
