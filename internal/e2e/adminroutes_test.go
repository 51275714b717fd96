package e2e

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	prepare := func(*server) func(string, *core.Config) {
		return func(_ string, config *core.Config) { config.Webhooks.Rule = mocksOnly }
	}
	features = append(features, feature{"AdminRoutesAgainstEveryRoleAndWorkspace", prepare, testAdminRoutes})
}

const adminPrefix = "/v1/admin/"

var (
	adminOnly, complianceOnly = []protocol.Role{protocol.RoleAdmin}, []protocol.Role{protocol.RoleCompliance}
	// adminAreas says who may use what follows /v1/admin/. It is the specification, so it is
	// not taken from the code.
	adminAreas = map[string][]protocol.Role{
		"settings": adminOnly, "regions": adminOnly, "status": adminOnly, "reindex": adminOnly, "users": adminOnly, "sessions": adminOnly,
		"reports": adminOnly, "webhooks": adminOnly, "send-hook": adminOnly, "imports": adminOnly, "tiering": adminOnly,
		"retention": {protocol.RoleAdmin, protocol.RoleCompliance},
		"holds":     complianceOnly, "erasures": complianceOnly, "exports": complianceOnly, "audit": complianceOnly,
	}
	pathParameter = regexp.MustCompile(`([a-z-]+)/\{\w+\}`)
)

// adminRoute is one route, aimed at what the default workspace has.
type adminRoute struct {
	action, method, path, area string
	// owned says that the path names something that only that workspace has.
	owned bool
}

func (r adminRoute) String() string { return r.method + " " + r.path }

// adminRoutes returns every route under /v1/admin, with deletions last. ids has the id that
// follows each word of a path.
func adminRoutes(t *testing.T, ids map[string]string) (all []adminRoute) {
	var document struct {
		Paths map[string]map[string]struct {
			ID string `json:"operationId"`
		} `json:"paths"`
	}
	check(t, protocol.Unmarshal(must(rest.OpenAPI())(t), &document))
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		tail, isAdmin := strings.CutPrefix(path, adminPrefix)
		area, _, _ := strings.Cut(tail, "/")
		if !isAdmin {
			continue
		}
		if adminAreas[area] == nil {
			t.Fatalf("adminAreas does not say who may call %s", path)
		}
		filled := pathParameter.ReplaceAllStringFunc(path, func(match string) string {
			word, _, _ := strings.Cut(match, "/")
			if ids[word] == "" {
				t.Fatalf("furnishForAdmins makes nothing for %s", path)
			}
			return word + "/" + ids[word]
		})
		for method, op := range document.Paths[path] {
			// A user needs no creating, so any workspace has one of any id.
			all = append(all, adminRoute{op.ID, strings.ToUpper(method), filled, area, filled != path && area != "users"})
		}
	}
	slices.SortStableFunc(all, func(a, b adminRoute) int { return cmp.Compare(b.method, a.method) })
	return all
}

// furnishForAdmins gives the default workspace one of everything that an admin route can name.
func furnishForAdmins(t *testing.T, s *server) map[string]string {
	admin, auditor, ctx := s.admin(), s.auditor(), bounded(t)
	made := func(u *user, request, body string) string {
		got := u.call(request, body)
		var named struct {
			ID       string `json:"id"`
			UploadID string `json:"upload_id"`
		}
		if check(t, protocol.Unmarshal([]byte(got.body), &named)); got.status >= http.StatusMultipleChoices {
			t.Fatalf("%s gave %s", request, got.body)
		}
		return cmp.Or(named.ID, named.UploadID)
	}
	for _, region := range s.regions {
		s.stopTiering(region) // so that jobs stay as they are
	}
	s.member("only-here").dial()
	made(auditor, "POST /v1/admin/holds", `{"matter":"only-here","all":true}`)
	made(admin, "POST /v1/admin/users/only-here-too/disable", "")
	made(admin, "PUT /v1/admin/send-hook", `{"url":"`+s.serveMock(http.NotFoundHandler())+`/only-here"}`)
	upload := made(admin, "POST /v1/admin/imports/uploads", "")
	made(admin, "PUT /v1/admin/imports/uploads/"+upload+"/parts/0", "zip")
	sessions := collect(t, admin.Sessions(ctx, "only-here"))
	return map[string]string{
		"users": "only-here", "holds": "only-here", "parts": "0", "sessions": sessions[0].ID,
		"webhooks": s.addWebhook(protocol.WebhookSettings{}).id,
		"reports":  made(s.member("alice"), "POST /v1/reports", `{"user_id":"only-here"}`),
		"exports":  made(auditor, "POST /v1/admin/exports", `{"format":"jsonl","all":true}`),
		"erasures": made(auditor, "POST /v1/admin/erasures", `{"user_id":"only-here","dry_run":true}`),
		"runs":     made(admin, "POST /v1/admin/tiering/runs", ""),
		"imports":  made(admin, "POST /v1/admin/imports", `{"upload_id":"`+upload+`","size":3}`),
		"uploads":  made(admin, "POST /v1/admin/imports/uploads", ""),
	}
}

// adminBodies are good ones, for the routes that would not look at their path without one.
var adminBodies = map[string]string{
	"amendHold": `{"add_users":["x"],"all":false}`, "replayWebhook": `{"from":"1798873457.000100"}`, "updateWebhook": `{"paused":true}`,
	"putImportUserMap": "slack_id,user_id\nU1,ann\n", "updateSettings": `{"members_can_edit_messages":false}`, "changeRetention": `{"cold_after":"90d"}`,
}

func testAdminRoutes(t *testing.T, s *server) {
	ids := furnishForAdmins(t, s)
	routes := adminRoutes(t, ids)
	if len(routes) < 60 {
		t.Fatalf("only %d routes were found", len(routes))
	}
	// Each route has a user of its own, so that a member's refusals are within their ration.
	try := func(workspace string, role protocol.Role, r adminRoute) answer {
		return s.as(protocol.Identity{Workspace: workspace, User: "caller-" + r.action, Role: role}).call(r.String(), cmp.Or(adminBodies[r.action], "{}"))
	}
	state := func() map[string]string {
		all := make(map[string]string)
		for _, r := range routes {
			if r.method == http.MethodGet && !slices.Contains([]string{"audit", "status"}, r.area) {
				all[r.action] = try("", adminAreas[r.area][0], r).body
			}
		}
		return all
	}
	before := state()

	refused := make(map[string]bool)
	for _, r := range routes {
		for _, role := range []protocol.Role{protocol.RoleMember, protocol.RoleServer, protocol.RoleAdmin, protocol.RoleCompliance} {
			if !slices.Contains(adminAreas[r.area], role) {
				if refused[r.action+" "+string(role)] = true; try("", role, r).problem.Code != protocol.CodeForbidden {
					t.Errorf("%s lets in the role %q", r, role)
				}
				continue
			}
			got := try("other", role, r)
			switch {
			case r.area == "status" || r.area == "reindex":
				if got.status != forbidden {
					t.Errorf("%s gave another workspace %d", r, got.status)
				}
			case r.owned && got.status == ok && r.area == "imports" && r.method != http.MethodGet: // an upload's id is only a name in the caller's own space
			case r.owned && got.status != http.StatusNotFound:
				t.Errorf("%s gave another workspace %d %.200s", r, got.status, got.body)
			case r.area == "audit":
				if strings.Contains(got.body, `"root"`) || strings.Contains(got.body, `"auditor"`) {
					t.Errorf("%s gave another workspace %.300s", r, got.body)
				}
			default:
				for word, id := range ids {
					if word != "parts" && strings.Contains(got.body, id) && !strings.Contains(r.path, id) {
						t.Errorf("%s gave another workspace %.300s", r, got.body)
					}
				}
			}
		}
	}
	for action, now := range state() {
		if !sameAdminAnswer(now, before[action]) {
			t.Errorf("after the refusals and the other workspace's calls, %s gives %s, not %s", action, now, before[action])
		}
	}

	changed := make(map[string]bool)
	for _, r := range routes {
		for _, role := range adminAreas[r.area] {
			// Within retention, some settings are one role's alone, which its own tests cover.
			got := try("", role, r)
			if barred := got.status == forbidden && !strings.Contains(got.problem.Detail, "cold_after"); barred || got.status == http.StatusUnauthorized || got.problem.Code == protocol.CodeInternal {
				t.Errorf("%s gave the role %s %d %.200s", r, role, got.status, got.body)
			}
			if r.method != http.MethodGet && r.action != "previewRetention" {
				changed[r.action+" "+string(role)] = true
			}
		}
	}
	for _, e := range collect(t, s.auditor().Audit(bounded(t), dunlin.AuditQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}})) {
		if key := e.Action + " " + string(e.Role); e.UserID == "caller-"+e.Action && e.Outcome == string(protocol.CodeForbidden) {
			delete(refused, key)
		} else if e.UserID == "caller-"+e.Action && e.Outcome == protocol.AuditStarted {
			delete(changed, key)
		}
	}
	if len(refused)+len(changed) > 0 {
		t.Errorf("the audit log lacks the refusals %v and the changes %v", refused, changed)
	}
	must(s.auditor().ExportAudit(bounded(t), io.Discard, protocol.AuditHead{}, false))(t)
}

func sameAdminAnswer(a, b string) bool {
	first, second := protocol.RawJSON(a), protocol.RawJSON(b)
	return first.Canonicalize() == nil && second.Canonicalize() == nil && string(first) == string(second)
}
