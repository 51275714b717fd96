package chat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// counting counts the channels and the members that are read.
type counting struct {
	Backend
	views, members atomic.Int64
}

func (c *counting) Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error) {
	c.views.Add(int64(len(ids)))
	return c.Backend.Views(ctx, workspace, ids, query)
}

func (c *counting) Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	members, err := c.Backend.Members(ctx, id, after, limit)
	c.members.Add(int64(len(members)))
	return members, err
}

// counted returns a second service on the rig's shard, whose reads are counted.
func (r *rig) counted() (*Service, *counting) {
	reads := &counting{Backend: r.Backend}
	return &Service{Backend: reads, Load: r.Load, Now: r.Now, Logger: r.Logger}, reads
}

func (r *rig) createMany(count int, members ...string) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprintf("c%03d", i))
		_, _, err := r.CreateChannel(r.t.Context(), backend, &protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: ids[i], Members: members})
		check(r.t, err)
		r.pass(time.Millisecond)
	}
	return ids
}

func (r *rig) sendTo(id, text string) {
	must(r.Send(r.t.Context(), as("ann"), &protocol.SendRequest{ChannelID: id, Text: text}))(r.t)
}

func TestPagesOfAListReadEachChannelAboutTwice(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		ids := r.createMany(60, "ann")
		s, reads := r.counted()
		var got []string
		for page, more := (Page{Limit: 5}), true; more; {
			found := must(s.Channels(t.Context(), as("ann"), false, page))(t)
			for _, c := range found.Channels {
				got = append(got, c.ID)
			}
			more, page.Cursor = found.HasMore, found.NextCursor
		}
		if slices.Reverse(got); !slices.Equal(got, ids) || reads.views.Load() > 3*60 {
			t.Errorf("%d views gave %v", reads.views.Load(), got)
		}
	})
}

func TestAPageIsTheSameWithItsListingAsWithout(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		ctx, random, ids := t.Context(), rand.New(rand.NewPCG(1, 2)), r.createMany(24, "ann", "bob")
		page := Page{}
		for step := range 300 {
			r.pass(time.Millisecond)
			id, user := ids[random.IntN(len(ids))], "bob"
			switch random.IntN(12) {
			case 0:
				r.sendTo(id, "news")
			case 1, 2:
				must(r.AddMembers(ctx, backend, id, &protocol.AddMembersRequest{UserIDs: []string{"bob"}}))(t)
				must(r.SetPreferences(ctx, as("bob"), id, &protocol.PreferencesUpdate{Hidden: new(random.IntN(2) == 0)}))(t)
			case 3:
				must(r.RemoveMember(ctx, backend, id, "bob"))(t)
			case 4:
				user = "ann" // with another's cursor
			}
			page.Limit = 1 + random.IntN(5)
			withHidden := random.IntN(4) == 0
			got := must(r.Channels(ctx, as(user), withHidden, page))(t)
			page.Cursor, _, _ = strings.Cut(page.Cursor, ".")
			want := must(r.Channels(ctx, as(user), withHidden, page))(t)
			if !reflect.DeepEqual(got.Channels, want.Channels) || got.HasMore != want.HasMore {
				t.Fatalf("step %d: the page is %+v, want %+v", step, got, want)
			}
			page.Cursor = got.NextCursor
		}
	})
}

func TestOldListingsAreDropped(t *testing.T) {
	var kept listings
	half := listing{owner: listOwner{"w", "ann"}, order: make([]listed, listedChannels/2)}
	first, second := kept.keep(half), kept.keep(half)
	if kept.take(first, half.owner).order != nil || kept.take(second, half.owner).order == nil || kept.channels != 0 {
		t.Errorf("only the second should have been kept, and %d channels are still counted", kept.channels)
	}
}

func TestALongSyncReadsLittleThatItDoesNotSend(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		const channels, each = 48, 4
		request := &protocol.SyncFrame{Cursors: map[string]uint64{}}
		for _, id := range r.createMany(channels, "ann") {
			request.Cursors[id] = 1
			for range each {
				r.sendTo(id, strings.Repeat("x", 30_000))
			}
		}
		s, reads := r.counted()
		sent := 0
		for sync := must(s.StartSync(t.Context(), as("ann"), request))(t); !sync.Done(); {
			frames, rest, err := s.NextPage(t.Context(), as("ann"), sync, nil)
			check(t, err)
			sync, sent = rest, sent+strings.Count(string(frames), `"type":"message"`)
		}
		if sent != channels*each || reads.views.Load() > 3*channels {
			t.Errorf("%d views gave %d messages", reads.views.Load(), sent)
		}
	})
}

func TestTheStaysOfAFewInACrowdAreReadByName(t *testing.T) {
	withRig(t, func(r *rig) {
		t := r.t
		crowd := make([]string, 3*membersPerLookup)
		for i := range crowd {
			crowd[i] = fmt.Sprint("user", i)
		}
		id := store.ChannelID{Workspace: "w", ID: r.createMany(1, crowd...)[0]}
		for _, deleted := range []bool{false, true} {
			if deleted {
				must(r.DeleteChannel(t.Context(), backend, id.ID))(t)
			}
			s, reads := r.counted()
			stays := must(s.Stays(t.Context(), must(r.SystemView(t.Context(), id))(t), map[string]bool{"user7": true, "stranger": true}))(t)
			if len(stays) != 1 || len(stays["user7"]) != 1 || (!deleted && reads.members.Load() > 0) {
				t.Errorf("deleted %v: %d members were read for the stays %v", deleted, reads.members.Load(), stays)
			}
		}
	})
}
