package e2e

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestEveryRouteAndFrameAgainstEveryCaller(t *testing.T) { runAccessMatrix(t, embed) }

func runAccessMatrix(t *testing.T, deploy func(*server) deployment) {
	f := searchFeature("", testAccessMatrix)
	f.test(t, newServer(t, func(s *server) deployment {
		withSearch, apns := f.prepare(s), pushtest.NewAPNs(t)
		s.configure = func(region string, config *core.Config) {
			withSearch(region, config)
			config.Push.APNs = &apns.Config
		}
		return deploy(s)
	}))
}

func readDocs(t *testing.T, page string) string {
	return string(must(os.ReadFile(filepath.Join("../../docs", page)))(t))
}

// firstColumn returns the cells of the first table that follows marker, less its header.
func firstColumn(text, marker string) (cells []string) {
	_, text, _ = strings.Cut(text, marker)
	_, text, _ = strings.Cut(text, "--- |\n")
	text, _, _ = strings.Cut(text, "\n\n")
	for row := range strings.Lines(text) {
		cell, _, _ := strings.Cut(strings.TrimPrefix(row, "| "), " | ")
		cells = append(cells, cell)
	}
	return cells
}

// accessCase is one route or frame.
type accessCase struct {
	access
	name         string
	method, path string
	frame        protocol.FrameType
	// refusalsOnly is for admin routes. testAdminRoutes makes their allowed calls.
	refusalsOnly bool
}

// accessCases fails if the OpenAPI file or the table of frames has anything that the tables here lack.
func accessCases(t *testing.T) (all []accessCase) {
	var document struct {
		Paths map[string]map[string]protocol.RawJSON `json:"paths"`
	}
	check(t, protocol.Unmarshal([]byte(readDocs(t, "openapi.json")), &document))
	routes, frames := maps.Clone(routeAccess), maps.Clone(frameAccess)
	for path, methods := range document.Paths {
		for method := range methods {
			c := accessCase{name: strings.ToUpper(method) + " " + path, method: strings.ToUpper(method), path: path}
			var known bool
			if c.access, known = routes[c.name]; !known && strings.HasPrefix(path, adminPrefix) {
				area, _, _ := strings.Cut(strings.TrimPrefix(path, adminPrefix), "/")
				c.allowed, c.refusalsOnly = byNamesakes, true
				for _, role := range adminAreas[area] {
					c.allowed, known = c.allowed|map[protocol.Role]audience{protocol.RoleAdmin: byAdmin, protocol.RoleCompliance: byCompliance}[role], true
				}
			}
			if delete(routes, c.name); !known {
				t.Errorf("neither routeAccess nor adminAreas says who may call %s", c.name)
			}
			all = append(all, c)
		}
	}
	for _, cell := range firstColumn(readDocs(t, "protocol.md"), "| frame | fields | answer |") {
		for name := range strings.SplitSeq(strings.ReplaceAll(cell, "`", ""), ", ") {
			kind := protocol.FrameType(name)
			a, known := frames[kind]
			if delete(frames, kind); !known {
				t.Errorf("frameAccess does not say who may send %s", kind)
			}
			all = append(all, accessCase{access: a, name: "frame " + name, frame: kind})
		}
	}
	if len(routes)+len(frames) > 0 {
		t.Errorf("the docs have no %v or %v", slices.Collect(maps.Keys(routes)), slices.Collect(maps.Keys(frames)))
	}
	if t.Failed() {
		t.FailNow()
	}
	// Reads come first, while every secret is in place.
	slices.SortFunc(all, func(a, b accessCase) int {
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.name, b.name))
	})
	return all
}

const reading, changing, deleting = 0, 1, 2

func (c accessCase) stage() int {
	switch {
	case c.method == http.MethodGet || c.path == "/v1/profiles":
		return reading
	case c.method == http.MethodDelete || c.frame == protocol.TypeDelete:
		return deleting
	}
	return changing
}

// accessTrial makes the calls, and searches all that each caller is told.
type accessTrial struct {
	*server
	told map[string]bool // the secrets that reached someone
}

func (a accessTrial) search(who accessCaller, what, text string) {
	for secret, may := range accessSecrets {
		if strings.Contains(text, secret) {
			if a.told[secret] = true; may&who.is == 0 {
				a.t.Errorf("%s told %s the %s: %.300s", what, who.name, secret, text)
			}
		}
	}
}

// overHTTP gives every request the headers of tus, which other routes ignore.
func (a accessTrial) overHTTP(who accessCaller, c accessCase, scene accessScene) (got answer) {
	r := must(http.NewRequestWithContext(bounded(a.t), c.method, a.url+scene.path(c.path, c.access), strings.NewReader(scene.fill(c.body))))(a.t)
	r.Header = http.Header{"Tus-Resumable": {"1.0.0"}, "Upload-Offset": {"0"}, "Content-Type": {"application/offset+octet-stream"}}
	if strings.HasSuffix(c.path, "}") {
		r.Header.Set("X-HTTP-Method-Override", http.MethodHead)
	} else {
		r.Header.Set("Upload-Length", "5")
	}
	if who.token != "" {
		r.Header.Set("Authorization", "Bearer "+who.token)
	}
	response, err := http.DefaultClient.Do(r)
	check(a.t, err)
	defer response.Body.Close()
	got.status, got.body = response.StatusCode, string(must(io.ReadAll(response.Body))(a.t))
	_ = protocol.Unmarshal([]byte(got.body), &got.problem) // a success has none
	a.search(who, c.name, fmt.Sprint(response.Header, got.body))
	return got
}

// overSocket sends a frame and returns its answer. Events that come first are searched too.
func (a accessTrial) overSocket(who accessCaller, what string, kind protocol.FrameType, fields string) answer {
	a.created++
	who.socket.writef(`{"type":%q,"id":%d%s}`, kind, a.created, fields)
	for {
		f := who.socket.next()
		a.search(who, what, string(f.line))
		switch id := protocol.HeaderOf(f.line).ID; {
		case who.is&byMembers == 0 && id == nil && strings.HasPrefix(f.ChannelID, "scene-"):
			a.t.Errorf("%s heard %s", who.name, f.line)
		case id == nil || *id != int64(a.created):
		case f.Type == protocol.TypeError:
			problem := decode[protocol.ErrorFrame](a.t, f).Error
			return answer{cmp.Or(problem.Status, problem.Code.Info().Status), string(f.line), problem}
		case f.Type == protocol.TypePresence && who.is&(byOutsider|byCompliance) != 0 && strings.Contains(string(f.line), "last_seen"):
			a.t.Fatalf("%s saw %s", who.name, f.line)
		default:
			return answer{status: ok, body: string(f.line)}
		}
	}
}

// try makes a call in each way that it can be made, and returns the status of the first.
func (a accessTrial) try(who accessCaller, c accessCase, scene func() accessScene) int {
	judge := func(way string, got answer) int {
		refused := slices.Contains([]int{http.StatusUnauthorized, forbidden, http.StatusNotFound}, got.status) || c.refusal != "" && got.problem.Code == c.refusal
		if may := c.allowed&who.is != 0; may && got.status >= http.StatusMultipleChoices || !may && !refused {
			a.t.Errorf("%s%s: %s (allowed: %v) got %d %.200s", c.name, way, who.name, may, got.status, got.body)
		}
		return got.status
	}
	switch {
	case c.frame != "" && who.socket == nil:
		d, want := who.dialSilently(nil), protocol.CodeHelloRequired
		if c.frame == protocol.TypeHello {
			d.writef(`{"type":"hello","token":%q}`, who.token)
			want = who.call("GET /v1/channels", "").problem.Code
		} else {
			d.writef(`{"type":%q%s}`, c.frame, scene().fill(c.body))
		}
		return d.expectClose(want).Status
	case c.frame != "":
		return judge("", a.overSocket(who, c.name, c.frame, scene().fill(c.body)))
	}
	status := judge("", a.overHTTP(who, c, scene()))
	if who.socket != nil {
		at := scene()
		fields := fmt.Sprintf(`,"method":%q,"path":%q`, c.method, at.path(c.path, c.access))
		if strings.HasPrefix(c.body, "{") {
			fields += `,"body":` + at.fill(c.body)
		}
		got := a.overSocket(who, c.name, protocol.TypeCall, fields)
		if detail := got.problem.Detail; !strings.Contains(detail, "only over HTTP") && !strings.Contains(detail, "starts with /v1/") && c.path != protocol.EdgesPath {
			judge(" in a call frame", got)
		}
	}
	return status
}

func testAccessMatrix(t *testing.T, s searchServer) {
	a, cases := accessTrial{s.server, make(map[string]bool)}, accessCases(t)
	s.furnishAuthor()
	scene, callers := s.newAccessScene(), s.accessCallers()
	shared := func() accessScene { return scene }
	eventually(t, "the scene is indexed", func() bool { return callers[0].search(protocol.SearchRequest{Query: "plans"}).Total == 1 })
	state := func() map[string]string {
		all := make(map[string]string)
		for _, c := range cases {
			if c.stage() == reading && c.allowed&byAuthor != 0 && !strings.HasSuffix(c.path, "/presence") {
				all[c.name] = a.overHTTP(callers[0], c, scene).body
			}
		}
		return all
	}

	before := state()
	for _, c := range cases {
		statuses := make(map[audience]int)
		for _, who := range callers {
			if c.refusalsOnly && who.is&byMembers != 0 {
				continue // to an admin route they are as the outsider is
			}
			if may := c.allowed&who.is != 0; !may || who.is == byNamesakes && !c.refusalsOnly {
				if status := a.try(who, c, shared); who.is != byNamesakes || who.role == protocol.RoleMember {
					statuses[who.is] = status
				}
			}
		}
		if c.allowed&(byOutsider|byNamesakes) == 0 && statuses[byOutsider] != statuses[byNamesakes] {
			t.Errorf("%s tells an outsider that something exists: %d, and %d where it does not", c.name, statuses[byOutsider], statuses[byNamesakes])
		}
	}
	for name, now := range state() {
		if now != before[name] {
			t.Errorf("after the refusals and the other workspace's calls, %s gives %s, not %s", name, now, before[name])
		}
	}

	for _, c := range cases {
		for _, who := range callers {
			switch {
			case c.allowed&who.is == 0 || who.is == byNamesakes || c.refusalsOnly:
			case c.stage() == deleting && c.allowed&byPeer == 0: // it can be done only once
				a.try(who, c, s.newAccessScene)
			default:
				a.try(who, c, shared)
			}
		}
	}
	if len(a.told) != len(accessSecrets) {
		t.Errorf("only %v reached anyone", a.told)
	}
	a.wantNoOtherFrame(callers[0])
}

var frameConstant = regexp.MustCompile(`FrameType = "(\w+)"`)

// wantNoOtherFrame finds a frame that the server takes and the docs do not list.
func (a accessTrial) wantNoOtherFrame(who accessCaller) {
	for _, file := range must(filepath.Glob("../../protocol/*.go"))(a.t) {
		for _, match := range frameConstant.FindAllStringSubmatch(string(must(os.ReadFile(file))(a.t)), -1) {
			kind := protocol.FrameType(match[1])
			if _, listed := frameAccess[kind]; !listed && a.overSocket(who, match[1], kind, "").problem.Code != protocol.CodeUnknownFrame {
				a.t.Errorf("the server takes the frame %s, which frameAccess lacks", kind)
			}
		}
	}
}
