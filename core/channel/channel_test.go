package channel

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func callerOf(user string, role protocol.Role) Caller {
	return Caller{Identity: protocol.Identity{User: user, Role: role}, Settings: new(protocol.DefaultSettings())}
}

func newState(t rapid.TB, kind protocol.Kind, at protocol.TS) *State {
	s := &State{Members: make(map[string]*store.Member)}
	create, err := NewCreate(callerOf("alice", ""), &protocol.CreateChannelRequest{Kind: kind, Members: []string{"bob"}})
	if err == nil {
		_, err = (&Tx{State: s, Now: at}).Run(create, Found{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func post(t *testing.T, s *State, at protocol.TS, text string) *store.Event {
	t.Helper()
	tx := &Tx{State: s, Now: at}
	if _, err := tx.Run(&Post{Caller: callerOf("alice", ""), Request: &protocol.SendRequest{Text: text}}, Found{}); err != nil {
		t.Fatal(err)
	}
	return tx.Change.Events[0]
}

func TestPastTimesAreKeptWhileTheyRise(t *testing.T) {
	const in2016 protocol.TS = 1463097600_000000
	s := newState(t, protocol.KindPublic, in2016)
	for _, tt := range []struct{ at, want protocol.TS }{
		{in2016 + 100, in2016 + 100},
		{in2016 + 100, in2016 + 101},
		{in2016 - 5, in2016 + 102},
		{in2016 + 900, in2016 + 900},
	} {
		if got := protocol.TS(post(t, s, tt.at, "x").Ts); got != tt.want {
			t.Errorf("a message at %s got ts %s, want %s", tt.at, got, tt.want)
		}
	}
}

func TestBucketIsSealedByAgeOrSize(t *testing.T) {
	s, age := newState(t, protocol.KindPublic, 1), protocol.TS(bucketAge/time.Microsecond)
	if event := post(t, s, age, "x"); event.Bucket != 1 {
		t.Errorf("just under the age: bucket %d", event.Bucket)
	}
	if event := post(t, s, age+1, strings.Repeat("x", bucketBytes)); !event.OpensBucket() {
		t.Errorf("at the age: bucket %d", event.Bucket)
	}
	if event := post(t, s, age+2, "x"); !event.OpensBucket() {
		t.Errorf("at the size: bucket %d", event.Bucket)
	}
}

func anyCommand(t *rapid.T) Command {
	user := rapid.SampledFrom([]string{"alice", "bob", "carol", "dave"})
	caller := callerOf(user.Draw(t, "caller"), rapid.SampledFrom([]protocol.Role{"", "", protocol.RoleServer}).Draw(t, "role"))
	other := user.Draw(t, "other")
	return rapid.SampledFrom([]Command{
		&Post{Caller: caller, Request: &protocol.SendRequest{Text: "<@" + other + ">"}},
		&Post{Caller: caller, Request: &protocol.SendRequest{Text: "x", AsUser: other}},
		&MoveCursor{Caller: caller, Request: protocol.ReceiptRequest{Seq: rapid.Uint64Max(9).Draw(t, "seq"), Status: protocol.StatusRead}},
		&MoveCursor{Caller: caller, Request: protocol.ReceiptRequest{Seq: 2, Status: protocol.StatusDelivered}},
		&Update{Caller: caller, Request: protocol.UpdateChannelRequest{Name: &other}},
		NewAddMembers(caller, []string{other})[0],
		&RemoveMember{Caller: caller, Target: other},
	}).Draw(t, "command")
}

func snapshot(s *State) *store.Change {
	all := &store.Change{Head: s.Head, Info: s.Info}
	for _, user := range []string{"alice", "bob", "carol", "dave"} {
		if member := s.Members[user]; member != nil {
			all.Members = append(all.Members, member)
		}
	}
	return all
}

// The journal must be enough to rebuild the state, and no record that a reader could
// hold may change.
func TestChangesRebuildTheState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newState(t, rapid.SampledFrom([]protocol.Kind{protocol.KindDM, protocol.KindGroup, protocol.KindPublic}).Draw(t, "kind"), 50)
		var projection store.Projection
		projection.Add(1, &store.Commit{Changes: []*store.Change{snapshot(s).CloneVT()}})
		for range 30 {
			held := snapshot(s)
			before := held.CloneVT()
			tx := &Tx{State: s, Now: protocol.TS(rapid.IntRange(0, 100).Draw(t, "now"))}
			result, err := tx.Run(anyCommand(t), Found{})
			if (tx.Change != nil) != (err == nil && result.Changed) || !proto.Equal(held, before) {
				t.Fatalf("result %+v, error %v, change %v; a reader's records went from %v to %v", result, err, tx.Change, before, held)
			}
			if tx.Change != nil {
				projection.Add(1, &store.Commit{Changes: []*store.Change{tx.Change.CloneVT()}})
			}
			rows := projection.Channels[s.ID]
			rebuilt := &State{Summary: rows.Summary, Members: make(map[string]*store.Member)}
			for user, member := range rows.Members {
				if !member.Removed {
					rebuilt.Members[user] = member
				}
			}
			if !proto.Equal(snapshot(rebuilt), snapshot(s)) || s.Head.MemberCount != uint64(len(s.Members)) {
				t.Fatalf("rebuilt %v, want %v", snapshot(rebuilt), snapshot(s))
			}
		}
	})
}
