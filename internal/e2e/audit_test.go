package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, feature{name: "AuditLog", prepare: prepareAuditOutage, test: func(t *testing.T, s *server) {
		s.create(protocol.KindPrivate, "c", "alice", "bob")
		testAuditOfChanges(t, s)
		testAuditOfReads(t, s)
		testUnrecordedActDoesNotHappen(t, s)
		testAuditOutlastsARestart(t, s)
	}})
}

func (s *server) auditor() *user {
	return s.as(protocol.Identity{User: "auditor", Role: protocol.RoleCompliance})
}

// auditOf returns the entries that act adds, once there are as many as summaries, and
// checks each one's user, action, channels and outcome.
func (s *server) auditOf(act func(), summaries ...string) (entries []protocol.AuditEntry) {
	t, auditor := s.t, s.auditor()
	t.Helper()
	before := must(auditor.AuditHead(bounded(t)))(t).Seq
	act()
	eventually(t, "the act is in the audit log", func() bool {
		return must(auditor.AuditHead(bounded(t)))(t).Seq >= before+uint64(len(summaries))
	})
	var got []string
	for e, err := range auditor.Audit(bounded(t), dunlin.AuditQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
		if check(t, err); e.Seq <= before {
			break
		}
		entries, got = append(entries, e), append(got, fmt.Sprint(e.UserID, " ", e.Action, " ", e.ChannelIDs, " ", e.Outcome))
		if !strings.HasPrefix(e.Address, "127.0.0.1:") {
			t.Errorf("%s is from %q", e.Action, e.Address)
		}
	}
	slices.Reverse(entries)
	if slices.Reverse(got); !slices.Equal(got, summaries) {
		t.Fatalf("the audit log has %q, want %q", got, summaries)
	}
	return entries
}

func testAuditOfChanges(t *testing.T, s *server) {
	admin, alice := s.admin(), s.member("alice")
	var first, second protocol.Sent
	s.auditOf(func() {
		first, second = alice.say("c", "private-one"), alice.say("c", "private-two")
		s.backend().say("c", "a bot speaks")
		admin.want(ok, "GET /v1/admin/settings", "")
	})

	path := "DELETE /v1/channels/c/messages/" + first.TS.String()
	pair := s.auditOf(func() { admin.want(ok, path, "") }, "root deleteMessage [c] started", "root deleteMessage [c] ok")
	if pair[0].Request != path || pair[0].Role != protocol.RoleAdmin || pair[1].StartedSeq != pair[0].Seq || pair[1].Result != first.TS.String() {
		t.Errorf("a deletion is recorded as %+v", pair)
	}
	s.auditOf(func() { admin.want(ok, "DELETE /v1/channels/c/members/bob", "") }, "root removeMember [c] started", "root removeMember [c] ok")
	s.auditOf(func() {
		admin.want(http.StatusBadRequest, "PUT /v1/admin/regions", `{"home":"mars","regions":["mars"]}`)
	}, "root setRegions [] started", "root setRegions [] invalid_argument")
	s.auditOf(func() { admin.say("c", "private-three") }, "root sendMessage [c] started", "root sendMessage [c] ok")

	d := admin.dial()
	pair = s.auditOf(func() {
		d.writef(`{"type":"delete","id":1,"channel_id":"c","ts":%q}`, second.TS)
		d.ack()
	}, "root deleteMessage [c] started", "root deleteMessage [c] ok")
	if pair[0].Session == "" || !strings.Contains(string(pair[0].Parameters), second.TS.String()) {
		t.Errorf("a frame is recorded as %+v", pair[0])
	}
	s.create(protocol.KindPrivate, "order")
	const sends = 20
	before := must(s.auditor().AuditHead(bounded(t)))(t).Seq
	var want []string
	for i := range sends {
		want = append(want, fmt.Sprint("private-", i))
		d.writef(`{"type":"send","id":%d,"channel_id":"order","text":%q}`, 10+i, want[i])
	}
	eventually(t, "every send has its outcome", func() bool { return must(s.auditor().AuditHead(bounded(t)))(t).Seq == before+2*sends })
	admin.wantHistory("order", want...)
}

func testAuditOfReads(t *testing.T, s *server) {
	ctx, backend, alice := bounded(t), s.backend(), s.member("alice")
	file := must(alice.Upload(ctx, strings.NewReader("content"), dunlin.UploadOptions{Name: "private-name.txt", ChannelID: "c"}))(t)
	root := must(alice.Send(ctx, protocol.SendRequest{ChannelID: "c", Text: "private-file", Files: []string{file.ID}}))(t).TS.String()
	for action, path := range map[string]string{
		"getChannel": "/v1/channels/c", "listMessages": "/v1/channels/c/messages", "getMessage": "/v1/channels/c/messages/" + root,
		"listReplies": "/v1/channels/c/threads/" + root, "listEvents": "/v1/channels/c/events", "listPins": "/v1/channels/c/pins",
		"listMembers": "/v1/channels/c/members", "getFileInfo": "/v1/files/" + file.ID + "/info",
	} {
		s.auditOf(func() {
			alice.want(ok, "GET "+path, "")
			backend.want(ok, "GET "+path, "")
		}, "backend "+action+" [c] ok")
	}
	s.auditOf(func() { backend.want(ok, "GET /v1/files/"+file.ID, "") }, "backend downloadFile [c] started", "backend downloadFile [c] ok")
	s.auditOf(func() { s.auditor().want(http.StatusNotFound, "GET /v1/channels/c/messages", "") }, "auditor listMessages [c] not_a_member")
	s.create(protocol.KindPublic, "open", "alice")
	s.auditOf(func() { backend.want(ok, "GET /v1/public-channels", "") }, "backend browseChannels [open] ok")

	s.create(protocol.KindPrivate, "own", "backend")
	s.auditOf(func() {
		backend.want(ok, "GET /v1/channels/own/messages", "")
		if events, _ := backend.dial().sync(protocol.SyncFrame{Cursors: map[string]uint64{"c": 0}, Partial: true}); len(events) != 0 {
			t.Errorf("sync gave one who is not a member %+v", events)
		}
	})
}

// auditOutage is a store that refuses the audit log's writes while it is on.
type auditOutage struct {
	store.Store
	on *atomic.Bool
}

func (a auditOutage) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if a.on.Load() && strings.HasPrefix(name.Group, "audit") {
		return nil, store.ErrFailing
	}
	return a.Store.Swap(ctx, name, old, value)
}

func prepareAuditOutage(*server) func(string, *core.Config) {
	on := new(atomic.Bool)
	return func(_ string, config *core.Config) { config.Store = auditOutage{config.Store, on} }
}

func testUnrecordedActDoesNotHappen(t *testing.T, s *server) {
	admin, alice := s.admin(), s.member("alice")
	s.create(protocol.KindPrivate, "kept", "alice")
	sent, d, outage := alice.say("kept", "stays"), admin.dial(), s.roleIn(s.regions[0]).core.Store.(auditOutage).on
	outage.Store(true)
	for _, request := range []string{"DELETE /v1/channels/kept/messages/" + sent.TS.String(), "GET /v1/channels/kept/messages", "POST /v1/admin/users/alice/disable"} {
		if got := admin.want(http.StatusServiceUnavailable, request, ""); !strings.Contains(got.problem.Detail, "audit log") {
			t.Errorf("%s gave %s", request, got.body)
		}
	}
	d.writef(`{"type":"delete","id":1,"channel_id":"kept","ts":%q}`, sent.TS)
	if f := d.expect(protocol.TypeError); !strings.Contains(string(f.line), "audit log") {
		t.Errorf("a frame gave %s", f.line)
	}
	alice.want(forbidden, "GET /v1/admin/settings", "")
	alice.wantHistory("kept", "stays")
	outage.Store(false)
}

func testAuditOutlastsARestart(t *testing.T, s *server) {
	kept := must(s.auditor().AuditHead(bounded(t)))(t)
	s.interrupt()
	var export bytes.Buffer
	checked := must(s.auditor().ExportAudit(bounded(t), &export, kept, false))(t)
	if checked.FirstSeq != 1 || checked.Head.Seq != kept.Seq+1 {
		t.Errorf("after %v, the export has %+v", kept, checked)
	}
	if strings.Contains(export.String(), "private-") {
		t.Errorf("the audit log holds what users wrote:\n%s", &export)
	}
	if later := must(s.auditor().ExportAudit(bounded(t), io.Discard, checked.Head, true))(t); later.FirstSeq != checked.Head.Seq+1 {
		t.Errorf("after %+v comes %+v", checked, later)
	}
}

func TestAuditLogFollowsItsHomeAndNeedsIt(t *testing.T) {
	c := newCluster(t)
	moved := c.as(protocol.Identity{Workspace: "w", User: "root", Role: protocol.RoleAdmin})
	for _, region := range []string{abroad, home, abroad} {
		moved.want(ok, "PUT /v1/admin/regions", fmt.Sprintf(`{"home":%q,"regions":[%[1]q]}`, region))
	}
	auditor := c.as(protocol.Identity{Workspace: "w", User: "auditor", Role: protocol.RoleCompliance})
	if checked := must(auditor.ExportAudit(bounded(t), io.Discard, protocol.AuditHead{}, false))(t); checked.Head.Seq != 7 {
		t.Errorf("three moves and an export left %+v", checked)
	}

	c.create(protocol.KindPrivate, "far", "alice")
	for _, node := range c.cores[:2] {
		c.stopCore(node, (*gossip.Cluster).Leave)
	}
	eventually(t, "the core abroad is alone", c.settled)
	c.backend().say("far", "carries on")
	c.member("alice").wantHistory("far", "carries on")
	c.admin().want(ok, "GET /v1/admin/status", "")
	if got := c.backend().want(http.StatusServiceUnavailable, "GET /v1/channels/far/messages", ""); !strings.Contains(got.problem.Detail, "region home") {
		t.Errorf("a read that cannot be recorded gave %s", got.body)
	}
	moved.want(ok, "PATCH /v1/admin/settings", `{"members_can_post":false}`)
}
