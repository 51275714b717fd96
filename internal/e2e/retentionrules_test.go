package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, feature{name: "retention and holds", test: func(t *testing.T, s *server) {
		testRetentionRulesAreChecked(t, s)
		testHoldsAreKeptOnRecord(t, s)
		testRetentionIsCountedAndHoldsWin(t, s)
	}})
}

func (s *server) counsel() *user {
	return s.as(protocol.Identity{User: "counsel", Role: protocol.RoleCompliance})
}

// wantRefusal checks a call's status, and that it names its cause.
func (u *user) wantRefusal(status int, request, body, cause string) {
	u.t.Helper()
	if got := u.want(status, request, body); !strings.Contains(got.problem.Detail, cause) {
		u.t.Errorf("%s %s is refused with %q, want %q named", request, body, got.problem.Detail, cause)
	}
}

// storedTexts returns the text of every revision that a channel still has, seen or not.
func (s *server) storedTexts(channelID string) (all []string) {
	s.t.Helper()
	service := s.regionIn(s.regions[0]).Chat
	eventually(s.t, "no destruction overtakes the read", func() bool {
		view := must(service.SystemView(bounded(s.t), store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: channelID}))(s.t)
		all = nil
		for r := (store.Range{Through: view.Head.Seq, Limit: 1 << 20, MaxBytes: 1 << 30}); !r.Done(); {
			events, err := service.History(view).Stored(bounded(s.t), &r)
			if err != nil {
				return false
			}
			for _, event := range events {
				if event.Text != "" {
					all = append(all, event.Text)
				}
			}
		}
		return true
	})
	return all
}

func testRetentionRulesAreChecked(t *testing.T, s *server) {
	const change = "PATCH /v1/admin/retention"
	admin, counsel := s.admin(), s.counsel()
	s.create(protocol.KindPrivate, "board", "ann")
	admin.want(http.StatusOK, change, `{"keep_at_least":"1y"}`)
	admin.want(http.StatusOK, change, `{"kind":"private","keep_at_least":"2y"}`)
	admin.want(http.StatusOK, change, `{"channel_id":"board","delete_after":"3y"}`)
	for body, cause := range map[string]string{
		`{"delete_after":"30d"}`:                               "in the workspace, delete_after would be 30d",
		`{"delete_after":"400d"}`:                              "in private channels",
		`{"kind":"private","keep_at_least":"4y"}`:              "in channel board",
		`{"cold_after":"9y","delete_after":"8y"}`:              "longer than delete_after",
		`{"kind":"dm","channel_id":"board","cold_after":"1d"}`: "not both",
		`{"kind":"club","cold_after":"1d"}`:                    "club",
		`{"cold_after":"1d","inherit":["cold_after"]}`:         "both set and inherited",
		`{"inherit":["all"]}`:                                  "all",
		`{}`:                                                   "give cold_after",
	} {
		admin.wantRefusal(http.StatusBadRequest, change, body, cause)
	}
	admin.wantRefusal(http.StatusNotFound, change, `{"channel_id":"bored","cold_after":"1d"}`, "bored")
	for _, lowering := range []string{`{"keep_at_least":"1d"}`, `{"keep_at_least":"never"}`, `{"keep_at_least":0}`, `{"kind":"private","inherit":["keep_at_least"],"confirm":true}`} {
		admin.wantRefusal(http.StatusForbidden, change, lowering, "compliance")
	}
	counsel.wantRefusal(http.StatusForbidden, change, `{"keep_at_least":"1d","delete_after":"9y"}`, "admin")

	year := protocol.Duration(365 * 24 * time.Hour)
	want := protocol.RetentionTerms{ColdAfter: protocol.DefaultColdAfter, KeepAtLeast: 2 * year, DeleteAfter: 3 * year}
	if got := must(admin.Retention(bounded(t), dunlin.RetentionQuery{ChannelID: "board"}))(t); got.Terms != want {
		t.Errorf("after the refusals the terms are %+v, want %+v", got.Terms, want)
	}
	admin.want(http.StatusOK, change, `{"channel_id":"board","inherit":["delete_after"]}`)
	counsel.want(http.StatusOK, change, `{"kind":"private","inherit":["keep_at_least"]}`)
	counsel.want(http.StatusOK, change, `{"inherit":["keep_at_least"]}`)
	if got := must(admin.Retention(bounded(t), dunlin.RetentionQuery{}))(t); len(got.Kinds)+len(got.Channels) > 0 || got.Workspace != (protocol.Retention{}) {
		t.Errorf("with everything inherited, %+v is set", got)
	}
}

func testHoldsAreKeptOnRecord(t *testing.T, s *server) {
	const create, matter = "POST /v1/admin/holds", "Jones v. Acme/2"
	counsel := s.counsel()
	counsel.wantRefusal(http.StatusBadRequest, create, `{"matter":"m"}`, "all for the whole workspace")
	counsel.wantRefusal(http.StatusBadRequest, create, `{"matter":"m","all":true,"from":"9","to":"8"}`, "later")
	counsel.wantRefusal(http.StatusNotFound, create, `{"matter":"m","channels":["bored"]}`, "bored")
	counsel.want(http.StatusCreated, create, `{"matter":"Jones v. Acme/2","users":["b","a"]}`)
	counsel.want(http.StatusOK, create, `{"matter":"Jones v. Acme/2","users":["a","b","a"]}`)
	counsel.wantRefusal(http.StatusConflict, create, `{"matter":"Jones v. Acme/2","users":["a"]}`, "amend")

	amended := must(counsel.AmendHold(bounded(t), matter, protocol.HoldAmendment{RemoveUsers: []string{"a"}, AddChannels: []string{"board"}}))(t)
	if !slices.Equal(amended.Users, []string{"b"}) || !slices.Equal(amended.Channels, []string{"board"}) || amended.AmendedTS == 0 {
		t.Errorf("amended: %+v", amended)
	}
	released := must(counsel.ReleaseHold(bounded(t), matter))(t)
	if again := must(counsel.ReleaseHold(bounded(t), matter))(t); released.ReleasedBy != "counsel" || again.ReleasedTS != released.ReleasedTS {
		t.Errorf("released as %+v, and then as %+v", released, again)
	}
	if _, err := counsel.AmendHold(bounded(t), matter, protocol.HoldAmendment{All: new(true)}); !protocol.HasCode(err, protocol.CodeConflict) {
		t.Errorf("amending a released hold: %v", err)
	}
	counsel.want(http.StatusNotFound, "GET /v1/admin/holds/Jones", "")
	counsel.want(http.StatusCreated, create, `{"matter":"Jones v. Acme/2","users":["c"]}`)
	first := decodeAnswer[protocol.HoldPage](t, counsel.want(http.StatusOK, "GET /v1/admin/holds?limit=1", ""))
	second := decodeAnswer[protocol.HoldPage](t, counsel.want(http.StatusOK, "GET /v1/admin/holds?limit=1&cursor="+first.NextCursor, ""))
	if first.Holds[0].ReleasedTS != 0 || second.Holds[0].ReleasedTS != released.ReleasedTS || second.HasMore {
		t.Errorf("the pages are %+v and %+v", first, second)
	}
	if other := s.as(protocol.Identity{Workspace: "other", User: "counsel", Role: protocol.RoleCompliance}); len(collect(t, other.Holds(bounded(t)))) > 0 {
		t.Error("another workspace sees the holds")
	}
}

func decodeAnswer[T any](t *testing.T, a answer) (decoded T) {
	check(t, protocol.Unmarshal([]byte(a.body), &decoded))
	return decoded
}

func testRetentionIsCountedAndHoldsWin(t *testing.T, s *server) {
	admin, counsel, ann := s.admin(), s.counsel(), s.member("ann")
	s.create(protocol.KindPublic, "held", "ann", "bob")
	s.create(protocol.KindPublic, "free", "ann")
	root := ann.say("held", "old")
	must(ann.Send(bounded(t), protocol.SendRequest{ChannelID: "held", Text: "old reply", ThreadTS: root.TS}))(t)
	ann.say("free", "old")
	s.stepClock(2 * time.Hour)
	ann.say("free", "new")
	must(counsel.CreateHold(bounded(t), protocol.HoldRequest{Matter: "bob", Scope: protocol.Scope{Users: []string{"bob"}}}))(t)

	hour := new(protocol.Duration(time.Hour))
	moving := must(admin.PreviewRetention(bounded(t), protocol.RetentionChange{ChannelID: "held", Retention: protocol.Retention{ColdAfter: hour}}))(t)
	if moving.Move != (protocol.Extent{Messages: 2, Channels: 1}) || moving.NeedsConfirm {
		t.Errorf("the preview of a move is %+v", moving)
	}
	change := protocol.RetentionChange{Retention: protocol.Retention{DeleteAfter: hour}}
	preview := must(admin.PreviewRetention(bounded(t), change))(t)
	if preview.Destroy != (protocol.Extent{Messages: 3, Channels: 2}) || !preview.NeedsConfirm || !slices.Equal(preview.Holds, []string{"bob"}) {
		t.Errorf("the preview of a deletion is %+v", preview)
	}
	admin.wantRefusal(http.StatusConflict, "PATCH /v1/admin/retention", `{"delete_after":"1h"}`, "3 messages in 2 channels")
	ann.wantHistory("free", "old", "new")

	change.Confirm = true
	must(admin.ChangeRetention(bounded(t), change))(t)
	ann.wantHistory("free", "new")
	ann.wantHistory("held")
	hot := func() (messages int64) {
		for _, region := range must(admin.Storage(bounded(t)))(t).Regions {
			messages += region.Hot.Messages
		}
		return messages
	}
	s.stepClock(time.Minute)
	eventually(t, "what no hold covers is destroyed", func() bool { return slices.Equal(s.storedTexts("free"), []string{"new"}) })
	if got := s.storedTexts("held"); len(got) != 2 || hot() != 3 {
		t.Errorf("the hold kept %q, and %d messages are hot", got, hot())
	}
	must(counsel.ReleaseHold(bounded(t), "bob"))(t)
	eventually(t, "the release lets the rest go", func() bool { return len(s.storedTexts("held")) == 0 })

	// What has disappeared, and only keep_at_least keeps, counts when that is lowered.
	admin.want(http.StatusOK, "PATCH /v1/admin/retention", `{"delete_after":"never","keep_at_least":"1y"}`)
	admin.want(http.StatusOK, "PATCH /v1/channels/held", `{"disappear_after":"1h"}`)
	ann.say("held", "fleeting")
	s.stepClock(2 * time.Hour)
	counsel.wantRefusal(http.StatusConflict, "PATCH /v1/admin/retention", `{"keep_at_least":"1h"}`, "destroy 1 messages")
	counsel.want(http.StatusOK, "PATCH /v1/admin/retention", `{"keep_at_least":"1d"}`)
}

func TestHoldNamesARegionThatIsDownAndARepeatFinishes(t *testing.T) {
	s := newServer(t, clusterInMemory)
	c, counsel := s.deployment.(*clustered), s.counsel()
	s.stopTiering(abroad)
	c.stopCore(c.cores[2], (*gossip.Cluster).Close)
	const hold = `{"matter":"m","all":true}`
	counsel.wantRefusal(http.StatusServiceUnavailable, "POST /v1/admin/holds", hold, "region "+abroad)
	counsel.wantRefusal(http.StatusServiceUnavailable, "POST /v1/admin/erasures", `{"user_id":"ann","confirm":true}`, abroad)
	c.startCore(c.cores[2])
	eventually(t, "the region is back", c.settled)
	counsel.want(http.StatusOK, "POST /v1/admin/holds", hold)
	if holds := collect(t, counsel.Holds(bounded(t))); len(holds) != 1 {
		t.Errorf("the holds are %+v", holds)
	}
}
