package dunlin_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestAConnectionLeavesTheEdgeThatItsURLNames(t *testing.T) {
	for name, end := range map[string]func(*fakeServer, *peer){
		"when that dies": func(home *fakeServer, p *peer) {
			home.die()
			p.drop()
		},
		"when that drains": func(home *fakeServer, p *peer) {
			home.draining.Store(true)
			p.write(protocol.NewCloseFrame(protocol.Errorf(protocol.CodeShuttingDown, "draining")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachTransport(t, func(t *testing.T, home *fakeServer, transport dunlin.Transport) {
				other := newFakeServer(t)
				both := []protocol.Edge{*home.edge.Load(), *other.edge.Load()}
				home.listed.Store(&both)
				other.listed.Store(&both)
				other.draining.Store(true) // so that no accident of timing makes it the first choice
				client := must(dunlin.New(dunlin.Config{URL: home.url, Token: "token"}))
				conn := must(client.Start(dunlin.Options{Transport: transport, Resume: dunlin.Position{Cursors: map[string]uint64{"a": 5}}}))
				defer conn.Close()
				p := home.accept()
				p.ready("e1", time.Hour)
				p.synced(p.sync(), protocol.SyncedFrame{})
				pending := must(conn.Enqueue(text("hi")))
				p.send()

				other.draining.Store(false)
				end(home, p)
				p = other.accept()
				p.ready("e1", time.Hour)
				p.sync()
				p.ack(p.send().ID, 6)
				must(pending.Wait(other.ctx))
				if got := conn.Status().Edge.URL; got != other.url {
					t.Errorf("the status names %q, want %q", got, other.url)
				}
				if got := must(client.CreateChannel(other.ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup})); got.Name != other.url {
					t.Errorf("%s answered a REST call, want %s", got.Name, other.url)
				}
			})
		})
	}
}

func TestTheStatusNamesMissingRegionsUntilTheyAnswer(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{})
	p.write(protocol.Header{Type: protocol.TypeResync})
	p.synced(p.sync(), protocol.SyncedFrame{MissingRegions: []string{"east"}, AsOf: 7})
	next(f, conn, func(s dunlin.Status) bool { return slices.Equal(s.MissingRegions, []string{"east"}) })
	retry := p.sync()
	if retry.Since != 0 || retry.Partial {
		t.Errorf("the retry is %+v", retry)
	}
	p.synced(retry, protocol.SyncedFrame{AsOf: 8})
	next(f, conn, func(s dunlin.Status) bool { return len(s.MissingRegions) == 0 })
}

func TestWhatAFailoverDoesToFrames(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	conn, p := f.connect(dunlin.Options{})

	// A send's event comes before its ack, and both come twice.
	first := must(conn.Enqueue(text("one")))
	firstID := p.send().ID
	second := must(conn.Enqueue(text("two")))
	secondID := p.send().ID
	p.messages(6, 7)
	f.wantEvents(conn, 6, 7)
	p.ack(firstID, 6)
	p.ack(firstID, 6)
	p.messages(6, 7)
	p.ack(secondID, 7)
	if one, two := must(first.Wait(f.ctx)), must(second.Wait(f.ctx)); one.Seq != 6 || two.Seq != 7 {
		t.Fatalf("the sends got seq %d and %d", one.Seq, two.Seq)
	}

	// Events change places, and the core that held the sync for the gap is gone.
	p.messages(10, 10)
	request := p.sync()
	p.messages(8, 8)
	p.synced(request, protocol.SyncedFrame{HasMore: true})
	p.synced(request, protocol.SyncedFrame{HasMore: true})
	p.write(protocol.NewErrorFrame(p.sync().ID, refusal(protocol.CodeInvalidArgument)))
	if request = p.sync(); request.More || request.Cursors["a"] != 8 {
		t.Fatalf("the sync went on with %+v", request)
	}
	p.messages(9, 11)
	p.synced(request, protocol.SyncedFrame{})
	f.wantEvents(conn, 8, 11)
	if connects := conn.Status().Connects; connects != 1 {
		t.Errorf("it connected %d times", connects)
	}
}

func TestChannelsEndsByNamingMissingRegions(t *testing.T) {
	t.Parallel()
	c, _ := scripted(t, dunlin.Config{Token: "t"},
		protocol.ChannelPage{Channels: []protocol.Channel{{ID: "a"}}, MissingRegions: []string{"east"}, Paging: protocol.Paging{HasMore: true}},
		protocol.ChannelPage{Channels: []protocol.Channel{{ID: "b"}}})
	var got []string
	for channel, err := range c.Channels(t.Context()) {
		if missing, ok := errors.AsType[*dunlin.MissingRegionsError](err); ok {
			got = append(got, missing.Regions...)
		} else {
			got = append(got, must(channel, err).ID)
		}
	}
	if want := []string{"a", "b", "east"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
