package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/search/bleveindex"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features,
		searchFeature("SearchFindsOnlyWhatMayBeRead", testSearchAnswers, testSearchPermissions, testSearchWhileTheIndexLags, testImportIsSearched),
		searchFeature("SearchIndexRecovers", testSearchOutage, testReindex, testLostIndex),
	)
}

// faultyEngine is a region's index, with faults that a test turns on.
type faultyEngine struct {
	index.Engine
	dir string
	// down fails every search and write, and stalled only the writes.
	down, stalled atomic.Bool
	// rebuildWrites is how many more batches of the channel "big" a rebuild may write, and
	// rebuildStarts how many have held its first message.
	rebuildWrites, rebuildStarts atomic.Int64
	// held, if set, keeps the changes that a queue would not yet have handed on.
	held atomic.Pointer[heldChanges]
}

var errEngineFault = errors.New("a fault that the test asked for")

// rebuildEngine is the engine as rebuilds reach it.
type rebuildEngine struct{ *faultyEngine }

func (e rebuildEngine) Write(ctx context.Context, g index.Generation, docs []index.Document) error {
	if slices.ContainsFunc(docs, func(d index.Document) bool { return d.Channel == "big" }) && e.rebuildWrites.Add(-1) < 0 {
		return errEngineFault
	}
	if slices.ContainsFunc(docs, func(d index.Document) bool { return d.Channel == "big" && d.Seq == 2 }) {
		e.rebuildStarts.Add(1)
	}
	return e.faultyEngine.Write(ctx, g, docs)
}

func (e *faultyEngine) Write(ctx context.Context, g index.Generation, docs []index.Document) error {
	if e.down.Load() || e.stalled.Load() {
		return errEngineFault
	}
	return e.Engine.Write(ctx, g, docs)
}

func (e *faultyEngine) Drop(ctx context.Context, g index.Generation, spans []index.Span) error {
	if e.down.Load() || e.stalled.Load() {
		return errEngineFault
	}
	return e.Engine.Drop(ctx, g, spans)
}

func (e *faultyEngine) Search(ctx context.Context, r *index.Request) (*index.Result, error) {
	if e.down.Load() {
		return nil, errEngineFault
	}
	return e.Engine.Search(ctx, r)
}

type searchServer struct {
	*server
	engines map[string]*faultyEngine // by region
}

// searchFeature runs steps in order on one server, with one index for each region.
func searchFeature(name string, steps ...func(*testing.T, searchServer)) feature {
	var engines sync.Map
	return feature{
		name: name,
		prepare: func(s *server) func(string, *core.Config) {
			byRegion := map[string]*faultyEngine{}
			engines.Store(s, byRegion)
			objects := must(objectstore.OpenFolder(s.t.TempDir()))(s.t)
			return func(region string, config *core.Config) {
				if byRegion[region] == nil {
					dir := s.t.TempDir()
					engine := bleveindex.New(dir, s.logger)
					s.t.Cleanup(func() { check(s.t, engine.Close()) })
					byRegion[region] = &faultyEngine{Engine: engine, dir: dir}
				}
				config.Search = core.SearchConfig{Engine: rebuildEngine{byRegion[region]}, Queue: func(w search.Writer) (search.Sink, error) {
					w.Engine = byRegion[region]
					return laggingQueue{w, byRegion[region]}, nil
				}}
				config.Files = core.FilesConfig{Objects: objects, MaxFileBytes: testFileLimit}
			}
		},
		test: func(t *testing.T, s *server) {
			byRegion, _ := engines.LoadAndDelete(s)
			served := searchServer{s, byRegion.(map[string]*faultyEngine)}
			served.awaitRebuild()
			for _, step := range steps {
				step(t, served)
			}
		},
	}
}

func (s searchServer) eachEngine(do func(*faultyEngine)) {
	for _, engine := range s.engines {
		do(engine)
	}
}

func (s searchServer) awaitRebuild() (messages uint64) {
	s.t.Helper()
	eventually(s.t, "every region's index is built", func() bool {
		status, done := must(s.admin().ReindexStatus(bounded(s.t)))(s.t), 0
		messages = 0
		for _, region := range status.Regions {
			if messages += region.Messages; !region.Rebuilding && region.Error == "" {
				done++
			}
		}
		return done == len(s.regions)
	})
	return messages
}

// awaitIndexed waits until the engines themselves hold so many messages with a term.
func (s searchServer) awaitIndexed(term string, want int) {
	s.t.Helper()
	request := index.Request{Workspace: protocol.DefaultWorkspace, Query: index.Phrase(index.Join(term)), Limit: 1}
	eventually(s.t, fmt.Sprint("the index holds ", want, " messages with ", term), func() bool {
		total := 0
		s.eachEngine(func(e *faultyEngine) {
			if result, err := e.Engine.Search(bounded(s.t), &request); err == nil {
				total += result.Total
			}
		})
		return total == want
	})
}

func (u *user) search(request protocol.SearchRequest) protocol.SearchPage {
	u.t.Helper()
	return must(u.SearchPage(bounded(u.t), request))(u.t)
}

func hitTexts(hits []protocol.SearchHit) (all []string) {
	for _, hit := range hits {
		all = append(all, hit.Text)
	}
	return all
}

// wantFound checks a query's hits, in any order. It checks the total of a page of one
// too, which would count whatever the index matched beyond that page.
func (u *user) wantFound(query string, want ...string) {
	u.t.Helper()
	page := u.search(protocol.SearchRequest{Query: query})
	first := u.search(protocol.SearchRequest{Query: query, Limit: 1})
	if got := slices.Sorted(slices.Values(hitTexts(page.Messages))); !slices.Equal(got, slices.Sorted(slices.Values(want))) || page.Total != len(want) || first.Total != len(want) {
		u.t.Errorf("%s finds %q for %s, of %d and %d; want %q", u.id, got, query, page.Total, first.Total, want)
	}
}

func pathOf(sent protocol.Sent) string {
	return " /v1/channels/" + sent.ChannelID + "/messages/" + sent.TS.String()
}

func testSearchAnswers(t *testing.T, s searchServer) {
	s.create(protocol.KindPrivate, "ops", "ann", "bob")
	s.create(protocol.KindPublic, "lobby", "bob")
	s.backend().want(ok, "PATCH /v1/channels/lobby", `{"name":"The Lobby"}`)
	ann, bob := s.member("ann"), s.member("bob")
	const best, reply, last = "Café deploy", "😀 the deploy is at the CAFE, 東京で", "deploy from a long way off, in the lobby of a café"
	root := ann.say("ops", best)
	file := must(bob.Upload(bounded(t), strings.NewReader("x"), dunlin.UploadOptions{ChannelID: "ops", Name: "Q3 plan.pdf"}))(t)
	answered := must(bob.Send(bounded(t), protocol.SendRequest{ChannelID: "ops", Text: reply, ThreadTS: root.TS, Files: []string{file.ID}}))(t)
	s.stepClock(48 * time.Hour)
	later := bob.say("lobby", last)
	s.awaitIndexed("deploy", 3)

	ann.wantFound("deploy from:me", best)
	ann.wantFound("東京 is:thread has:file", reply)
	ann.wantFound(`cafe in:"#the lobby"`, last)
	dm := must(ann.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}}))(t)
	bob.say(dm.ID, "the plan")
	s.awaitIndexed("the", 3)
	ann.wantFound("the in:@bob", "the plan")
	ann.wantFound("cafe after:yesterday", last)
	ann.wantFound(`text:* OR (`)
	hit := ann.search(protocol.SearchRequest{Query: "deploy plan.pdf"}).Messages[0]
	if fmt.Sprint(hit.Highlights, hit.FileHighlights) != "[{7 13}] [{"+file.ID+" [{3 11}]}]" || hit.ThreadTS != root.TS || hit.Permalink != "/#/channels/ops/messages/"+answered.TS.String() {
		t.Errorf("the reply was found as %+v", hit)
	}
	for _, tt := range []struct {
		request protocol.SearchRequest
		want    []string
	}{
		{protocol.SearchRequest{}, []string{best, last, reply}}, // the longer two tie
		{protocol.SearchRequest{Sort: protocol.ByNewest}, []string{last, reply, best}},
		{protocol.SearchRequest{FromUser: "bob", ChannelIDs: []string{"ops", "none"}}, []string{reply}},
		{protocol.SearchRequest{DateRange: protocol.DateRange{To: root.TS.String()}}, []string{best}},
		{protocol.SearchRequest{DateRange: protocol.DateRange{From: later.TS.Time().UTC().Format(time.DateOnly)}}, []string{last}},
	} {
		tt.request.Query, tt.request.Limit = "cafe deploy -nothing", 1
		if got := hitTexts(collect(t, ann.Search(bounded(t), tt.request))); !slices.Equal(got, tt.want) {
			t.Errorf("%+v finds %q, want %q", tt.request, got, tt.want)
		}
	}
	if body := ann.want(ok, "POST /v1/search", `{}`).body; !strings.Contains(body, `"messages":[],"total":0`) {
		t.Errorf("an empty search gives %s", body)
	}
	for _, field := range []string{`"cursor":"x"`, `"sort":"x"`, `"limit":-1`, `"time_zone":"Mars"`, `"date_range":{"from":"x"}`, `"channel_ids":["*"]`} {
		name, _, _ := strings.Cut(field[1:], `"`)
		if got := ann.want(http.StatusBadRequest, "POST /v1/search", "{"+field+"}"); !strings.Contains(got.problem.Detail, name) {
			t.Errorf("%s is refused with %s", field, got.body)
		}
	}
}

func testSearchPermissions(t *testing.T, s searchServer) {
	ann, bob, eve, backend := s.member("ann"), s.member("bob"), s.member("eve"), s.backend()
	s.create(protocol.KindPrivate, "vault", "ann")
	s.create(protocol.KindGroup, "party", "ann")
	backend.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"stage","members":["ann"],"hides_earlier_history":true}`)
	backend.want(http.StatusCreated, "POST /v1/channels", `{"kind":"group","id":"brief","members":["ann","bob"],"temporary":true}`)
	other := s.as(protocol.Identity{Workspace: "other", User: "ann", Role: protocol.RoleAdmin})
	other.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"vault"}`)
	other.say("vault", "key elsewhere")
	ann.say("brief", "key temporary")
	for _, id := range []string{"vault", "party", "stage"} {
		ann.say(id, "key early "+id)
		must(backend.AddMembers(bounded(t), id, "bob"))(t)
	}
	ann.say("party", "key late")
	s.awaitIndexed("key", 4)
	eventually(t, "the other workspace is indexed", func() bool { return other.search(protocol.SearchRequest{Query: "key"}).Total > 0 })

	all := []string{"key early vault", "key early party", "key early stage", "key late"}
	ann.wantFound("key", all...)
	backend.wantFound("key", all...)
	other.wantFound("key", "key elsewhere")
	bob.wantFound("key", "key early vault", "key late")
	eve.wantFound("key", "key early stage")
	eve.wantFound("key in:vault")
	must(backend.RemoveMember(bounded(t), "vault", "bob"))(t)
	bob.wantFound("key", "key late")
	must(s.admin().UpdateSettings(bounded(t), protocol.SettingsUpdate{MembersCanJoinPublic: new(false)}))(t)
	eve.wantFound("key")
	ann.wantFound("key", all...)
}

func testSearchWhileTheIndexLags(_ *testing.T, s searchServer) {
	ann, backend := s.member("ann"), s.backend()
	s.create(protocol.KindPrivate, "notes", "ann")
	s.create(protocol.KindPrivate, "doomed", "ann")
	ann.say("notes", "pin kept")
	backend.want(ok, "PATCH /v1/channels/notes", `{"disappear_after":"1h"}`)
	ann.say("notes", "pin expired")
	backend.want(ok, "PATCH /v1/channels/notes", `{"disappear_after":"never"}`)
	edited, deleted := ann.say("notes", "pin edited"), ann.say("notes", "pin deleted")
	ann.say("doomed", "pin in a deleted channel")
	s.awaitIndexed("pin", 5)

	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(true) })
	ann.want(ok, "PATCH"+pathOf(edited), `{"text":"needle"}`)
	ann.want(ok, "DELETE"+pathOf(deleted), "")
	backend.want(ok, "DELETE /v1/channels/doomed", "")
	s.stepClock(2 * time.Hour)
	for _, u := range []*user{ann, backend} {
		// The one hit that holds is the last, so even a page of one meets every stale hit.
		u.wantFound("pin", "pin kept")
	}

	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(false) })
	s.awaitIndexed("needle", 1)
	ann.wantFound("needle from:ann", "needle")
	s.awaitIndexed("edited", 0)
	s.awaitIndexed("deleted", 0)
	ann.wantFound("pin", "pin kept")
}

func testSearchOutage(t *testing.T, s searchServer) {
	ann := s.member("ann")
	s.create(protocol.KindPrivate, "one", "ann")
	s.create(protocol.KindPrivate, "two", "ann")
	s.backend().want(http.StatusCreated, "POST /v1/channels", `{"kind":"private","id":"brief","members":["ann"],"disappear_after":"1h"}`)
	ann.say("brief", "fleeting")
	s.awaitIndexed("fleeting", 1)
	s.eachEngine(func(e *faultyEngine) { e.down.Store(true) })
	ann.say("one", "outage one")
	ann.say("two", "outage two")
	if got := ann.want(http.StatusServiceUnavailable, "POST /v1/search", `{"query":"outage"}`); !got.problem.Retryable() || !strings.Contains(got.body, "search engine") {
		t.Errorf("with the engine down, a search gives %s", got.body)
	}
	s.stepClock(2 * time.Hour)
	s.interrupt()
	s.eachEngine(func(e *faultyEngine) { e.down.Store(false) })
	s.awaitIndexed("outage", 2)
	s.awaitIndexed("fleeting", 0)
	if len(s.regions) > 1 {
		s.engines[abroad].down.Store(true)
		if page := ann.search(protocol.SearchRequest{Query: "outage"}); !slices.Equal(hitTexts(page.Messages), []string{"outage two"}) || !slices.Equal(page.MissingRegions, []string{abroad}) {
			t.Errorf("with one region's engine down, a search gives %+v", page)
		}
		s.engines[abroad].down.Store(false)
	}
	ann.wantFound("outage", "outage one", "outage two")
}

// bigChannel is more messages than one batch of a rebuild.
const bigChannel = 2100

func testReindex(t *testing.T, s searchServer) {
	ann := s.member("ann")
	s.create(protocol.KindPrivate, "big", "ann")
	doomed := ann.say("one", "hay to delete")
	ann.burst("big", bigChannel, func(int) string { return "hay" })
	s.awaitIndexed("hay", bigChannel+1)
	ann.want(forbidden, "POST /v1/admin/reindex", "")
	s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin}).want(forbidden, "POST /v1/admin/reindex", "")

	// The rebuild sticks after one batch of the big channel. A batch is smaller on a busy machine.
	s.eachEngine(func(e *faultyEngine) { e.rebuildWrites.Store(1) })
	must(s.admin().Reindex(bounded(t)))(t)
	eventually(t, "the rebuild has stuck", func() (stuck bool) {
		s.eachEngine(func(e *faultyEngine) { stuck = stuck || e.rebuildWrites.Load() < 0 })
		return stuck
	})
	ann.want(ok, "DELETE"+pathOf(doomed), "")
	ann.say("one", "meanwhile")
	s.awaitIndexed("meanwhile", 1)
	if page := ann.search(protocol.SearchRequest{Query: "hay in:big"}); page.Total != bigChannel || page.Incomplete {
		t.Errorf("during the rebuild, a search finds %d, and incomplete is %v", page.Total, page.Incomplete)
	}
	s.stop()
	s.eachEngine(func(e *faultyEngine) { e.rebuildWrites.Store(bigChannel) })
	s.start()
	if messages := s.awaitRebuild(); messages < bigChannel+2 || messages > bigChannel+4 {
		t.Errorf("the rebuild counted %d messages", messages)
	}
	var starts int64
	if s.eachEngine(func(e *faultyEngine) { starts += e.rebuildStarts.Load() }); starts != 1 {
		t.Errorf("the rebuild began the big channel %d times", starts)
	}
	s.awaitIndexed("hay", bigChannel)
	ann.wantFound("meanwhile", "meanwhile")
	s.eachEngine(func(e *faultyEngine) {
		if has := must(e.Generations(bounded(t)))(t); len(has.All) != 1 {
			t.Errorf("after the rebuild there are generations %v", has)
		}
	})
}

func testLostIndex(t *testing.T, s searchServer) {
	s.eachEngine(func(e *faultyEngine) {
		e.stalled.Store(true)
		e.rebuildWrites.Store(bigChannel)
		// In one step, since a merge may still be adding files.
		check(t, os.Rename(e.dir, filepath.Join(t.TempDir(), "lost")))
	})
	ann := s.member("ann")
	if page := ann.search(protocol.SearchRequest{Query: "outage"}); !page.Incomplete {
		t.Errorf("with no index, a search gives %+v", page)
	}
	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(false) })
	s.awaitIndexed("hay", bigChannel)
	eventually(t, "the index is whole", func() bool { return !ann.search(protocol.SearchRequest{Query: "outage"}).Incomplete })
	ann.wantFound("outage", "outage one", "outage two")
}

func TestSearchTurnedOnAfterItsFeedIsGone(t *testing.T) {
	var engine index.Engine
	s := newServer(t, func(s *server) deployment {
		s.configure = func(_ string, config *core.Config) { config.Shards, config.Search.Engine = 1, engine }
		return embed(s)
	})
	opened := bleveindex.New(t.TempDir(), s.logger)
	defer func() { s.stop(); check(t, opened.Close()) }()
	ann := s.member("ann")
	s.create(protocol.KindPrivate, "c", "ann")
	sayWith := func(with index.Engine, text string) {
		engine = with
		s.restart()
		ann.say("c", text)
	}
	sayWith(opened, "word indexed")
	searchServer{server: s}.awaitRebuild()
	sayWith(nil, "word missed")
	if got := ann.want(http.StatusNotImplemented, "POST /v1/search", `{"query":"word"}`); got.problem.Code != protocol.CodeSearchOff {
		t.Errorf("with search off, a search gives %s", got.body)
	}
	s.stepClock(shard.FeedLifetime + 3*time.Hour)
	sayWith(nil, "word a week later")
	sayWith(opened, "word now")
	eventually(t, "all of history is found", func() bool { return ann.search(protocol.SearchRequest{Query: "word"}).Total == 4 })
}
