package e2e

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"image/jpeg"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/files/preview/previewtest"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features,
		fileFeature("FilesTravelWhole", func(t *testing.T, f fileServer) {
			f.create(protocol.KindPrivate, "far", "alice", "bob")
			testRanges(t, f)
			testFileNames(t, f)
			testFormsAndFileObjects(t, f)
			testHostileFilesNeverRun(t, f)
			testImages(t, f)
			testFileLimits(t, f)
			testSDKResumes(t, f)
			testTusResumes(t, f)
		}),
		fileFeature("FileAccessFollowsItsMessage", testFileAccessFollowsItsMessage),
		feature{name: "FilesNeedStorage", prepare: withoutObjects, test: func(t *testing.T, s *server) {
			_, err := s.member("alice").Upload(bounded(t), strings.NewReader("x"), dunlin.UploadOptions{})
			if err == nil || !strings.Contains(err.Error(), "--s3-endpoint") {
				t.Errorf("an upload with no storage gave %v", err)
			}
		}},
	)
}

func testRanges(t *testing.T, f fileServer) {
	alice, content := f.member("alice"), randomBytes(100_000)
	file := alice.post("?channel_id=far", content)
	if regions := f.regionsWith(file.ID); !slices.Equal(regions, f.regions[len(f.regions)-1:]) || file.Size != 100_000 || file.Name != "file" {
		t.Fatalf("%+v is in %v", file, regions)
	}
	alice.wantContent(file.ID, dunlin.DownloadOptions{}, content)
	alice.wantContent(file.ID, dunlin.DownloadOptions{Offset: 99_990, Length: 50}, content[99_990:])
	path := " /v1/files/" + file.ID
	head := alice.fetch(http.StatusOK, "HEAD"+path, nil).header
	if head.Get("Content-Length") != "100000" || head.Get("Accept-Ranges") != "bytes" || head.Get("Cache-Control") != "private, no-cache" {
		t.Errorf("HEAD gave %v", head)
	}
	last := alice.fetch(http.StatusPartialContent, "GET"+path, nil, "Range", "bytes=-10", "If-Range", head.Get("ETag"))
	if last.body != string(content[99_990:]) || last.header.Get("Content-Range") != "bytes 99990-99999/100000" {
		t.Errorf("the last bytes came with %v", last.header)
	}
	alice.fetch(http.StatusNotModified, "GET"+path, nil, "If-None-Match", head.Get("ETag"))
	alice.fetch(http.StatusOK, "GET"+path, nil, "Range", "bytes=0-1,5-6")
	if past := alice.fetch(http.StatusRequestedRangeNotSatisfiable, "GET"+path, nil, "Range", "bytes=100000-"); past.header.Get("Content-Range") != "bytes */100000" {
		t.Errorf("a range past the end came with %v", past.header)
	}
	for _, empty := range []protocol.File{alice.post("", nil), must(alice.Upload(bounded(t), http.NoBody, dunlin.UploadOptions{}))(t)} {
		alice.wantContent(empty.ID, dunlin.DownloadOptions{}, nil)
	}
	for _, id := range []string{"nonsense", strings.Repeat("a", 26) + "-mars", strings.Repeat("a", 26) + "-" + f.regions[0]} {
		alice.fetch(http.StatusNotFound, "GET /v1/files/"+id, nil)
	}
}

func testFileNames(t *testing.T, f fileServer) {
	alice := f.member("alice")
	for _, name := range []string{"отчёт 報告 تقرير 🎉.txt", `a"b;c=%41 'd'.txt`} {
		var form bytes.Buffer
		writer := multipart.NewWriter(&form)
		check(t, writer.WriteField("note", "first"))
		must(must(writer.CreateFormFile("file", name))(t).Write([]byte("text")))(t)
		check(t, writer.Close())
		for _, file := range []protocol.File{
			alice.post("?name="+url.QueryEscape(`C:\docs/`+name), []byte("text")),
			alice.post("", []byte("text"), "Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name})),
			alice.post("", form.Bytes(), "Content-Type", writer.FormDataContentType()),
			must(alice.Upload(bounded(t), strings.NewReader("text"), dunlin.UploadOptions{Name: name}))(t),
		} {
			got := alice.fetch(http.StatusOK, "GET /v1/files/"+file.ID, nil)
			disposition := got.header.Get("Content-Disposition")
			_, parameters, err := mime.ParseMediaType(disposition)
			if err != nil || file.Name != name || parameters["filename"] != name || got.body != "text" ||
				strings.ContainsFunc(disposition, func(r rune) bool { return r > '~' }) {
				t.Errorf("%q came back as %q, with %q and %q", name, file.Name, disposition, got.body)
			}
		}
	}
	alice.fetch(http.StatusBadRequest, "POST /v1/files?name=a%0D%0ASet-Cookie:b", nil)
	alice.fetch(http.StatusBadRequest, "POST /v1/files?name=%FF", nil)
	alice.fetch(http.StatusRequestEntityTooLarge, "POST /v1/files?name="+strings.Repeat("n", protocol.MaxFileNameChars+1), nil)
	alice.fetch(http.StatusBadRequest, "POST /v1/files", strings.NewReader("--b--\r\n"), "Content-Type", "multipart/form-data; boundary=b")
}

func testFormsAndFileObjects(t *testing.T, f fileServer) {
	f.create(protocol.KindPrivate, "near", "alice")
	alice := f.member("alice")
	// Each field is NAME=VALUE, or NAME=@FILENAME for a file that holds its field's name.
	post := func(status int, query string, fields ...string) (answer string, file protocol.File) {
		t.Helper()
		var form bytes.Buffer
		writer := multipart.NewWriter(&form)
		for _, field := range fields {
			if name, filename, isFile := strings.Cut(field, "=@"); isFile {
				must(must(writer.CreateFormFile(name, filename))(t).Write([]byte(name)))(t)
			} else {
				name, value, _ := strings.Cut(field, "=")
				check(t, writer.WriteField(name, value))
			}
		}
		check(t, writer.Close())
		answer = alice.fetch(status, "POST /v1/files"+query, &form, "Content-Type", writer.FormDataContentType()).body
		check(t, protocol.Unmarshal([]byte(answer), &file))
		return answer, file
	}
	answer, first := post(http.StatusCreated, "", "channel_id=near", "name=chosen.txt", "upload=@a.txt", "more=@b.txt")
	alice.wantContent(first.ID, dunlin.DownloadOptions{}, []byte("upload"))
	_, second := post(http.StatusCreated, "", "file=@a.txt", "channel_id=near")
	_, third := post(http.StatusCreated, "?name=query.txt", "name=chosen.txt", "file=text")
	if first.Name != "chosen.txt" || second.Name != "a.txt" || third.Name != "query.txt" {
		t.Errorf("the files are %+v, %+v and %+v", first, second, third)
	}
	post(http.StatusCreated, "?channel_id=far", "channel_id=far", "file=@a.txt")
	post(http.StatusNotFound, "", "channel_id=unknown", "file=@a.txt")

	stored := func() int { return f.objects[f.regions[0]].holding(t, "") }
	before := stored()
	post(http.StatusNotFound, "", "file=@a.txt", "channel_id=unknown")
	post(http.StatusBadRequest, "", "file=@a.txt", "note="+strings.Repeat("x", 80<<10), "channel_id=far")
	if len(f.regions) > 1 {
		post(http.StatusBadRequest, "", "channel_id=far", "file=@a.txt")
		post(http.StatusBadRequest, "", "file=@a.txt", "channel_id=far")
	}
	if after := stored(); after != before {
		t.Errorf("refused forms left %d objects", after-before)
	}

	const send = `{"channel_id":"near","files":%s}`
	for _, bad := range []string{`[{}]`, `[{"id":1}]`, `[1]`, `[null]`, `[[]]`, `"x"`, answer, fmt.Sprintf("[%s,%q]", answer, first.ID)} {
		alice.want(http.StatusBadRequest, "POST /v1/messages", fmt.Sprintf(send, bad))
	}
	alice.want(ok, "POST /v1/messages", fmt.Sprintf(send, fmt.Sprintf(`[%s,%q,{"id":%q}]`, answer, second.ID, third.ID)))
	if got := alice.history("near")[0].Files; !slices.Equal(got, []protocol.File{first, second, third}) {
		t.Errorf("the message has %+v", got)
	}
}

func testHostileFilesNeverRun(t *testing.T, f fileServer) {
	alice := f.member("alice")
	const script = "<script>alert(1)</script>"
	for _, tt := range []struct{ content, claimed, served, disposition string }{
		{"<!DOCTYPE html>" + script, "image/png", "application/octet-stream", "attachment"},
		{`<svg xmlns="http://www.w3.org/2000/svg">` + script + "</svg>", "image/svg+xml", "application/octet-stream", "attachment"},
		{`<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">` + script + "</html>", "text/plain", "application/octet-stream", "attachment"},
		{"plain words, and then " + script, "text/html", "text/plain; charset=utf-8", "inline"},
		{"GIF89a" + script, "text/html", "image/gif", "inline"},
	} {
		file := alice.post("?name=page.html", []byte(tt.content), "Content-Type", tt.claimed)
		for _, target := range []string{"/v1/files/" + file.ID, must(alice.FileLink(bounded(t), file.ID, 0))(t).URL} {
			header := alice.fetch(http.StatusOK, "GET "+target, nil).header
			if header.Get("Content-Type") != tt.served || !strings.HasPrefix(header.Get("Content-Disposition"), tt.disposition+";") ||
				header.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox; default-src 'none'") ||
				header.Get("Referrer-Policy") != "no-referrer" {
				t.Errorf("%.30q is served with %v", tt.content, header)
			}
		}
	}
}

func testImages(t *testing.T, f fileServer) {
	alice := f.member("alice")
	photo := alice.post("?channel_id=far", previewtest.JPEG(previewtest.Marked(600, 20), 6))
	if photo.Width != 20 || photo.Height != 600 || !photo.HasThumbnail || photo.ContentType != "image/jpeg" {
		t.Errorf("a photo on its side is %+v", photo)
	}
	thumbnail := alice.fetch(http.StatusOK, "GET "+must(alice.FileLink(bounded(t), photo.ID, 0))(t).ThumbnailURL, nil).body
	if config, err := jpeg.DecodeConfig(strings.NewReader(thumbnail)); err != nil || config.Width != 16 || config.Height != 480 {
		t.Errorf("its thumbnail is %+v, %v", config, err)
	}
	alice.wantContent(photo.ID, dunlin.DownloadOptions{Thumbnail: true}, []byte(thumbnail))
	for _, content := range [][]byte{previewtest.Bomb(60_000), previewtest.PNG(previewtest.Marked(64, 64))[:60]} {
		file := alice.post("", content)
		if file.HasThumbnail || file.Width == 0 || file.ContentType != "image/png" {
			t.Errorf("a bomb or a corrupt image is %+v", file)
		}
		alice.wantContent(file.ID, dunlin.DownloadOptions{}, content)
		alice.fetch(http.StatusNotFound, "GET /v1/files/"+file.ID+"/thumbnail", nil)
	}
}

func testFileLimits(t *testing.T, f fileServer) {
	alice := f.member("alice")
	conn := alice.stall("POST /v1/files?channel_id=far", fmt.Sprint("Content-Length: ", testFileLimit+1), nil)
	check(t, conn.SetReadDeadline(time.Now().Add(patience/2)))
	refusal, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer refusal.Body.Close()
	if refusal.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("before any of its body, a file past the limit got %s", refusal.Status)
	}
	if _, err := alice.Upload(bounded(t), http.NoBody, dunlin.UploadOptions{Size: testFileLimit + 1}); !protocol.HasCode(err, protocol.CodeTooLarge) {
		t.Errorf("a tus upload past the limit gave %v", err)
	}
	f.member("eve").fetch(http.StatusNotFound, "POST /v1/files?channel_id=far", nil)

	must(f.admin().UpdateSettings(bounded(t), protocol.SettingsUpdate{MembersCanUpload: new(false)}))(t)
	alice.fetch(http.StatusForbidden, "POST /v1/files", nil)
	alice.fetch(http.StatusForbidden, "POST /v1/uploads", nil, "Tus-Resumable", "1.0.0", "Upload-Length", "1")
	f.backend().post("", nil)
	must(f.admin().UpdateSettings(bounded(t), protocol.SettingsUpdate{MembersCanUpload: new(true)}))(t)
}

// No connection lasts for a whole request, so only kept bytes get the file across.
func testSDKResumes(t *testing.T, f fileServer) {
	alice, breaks := f.member("alice").overBrittleLinks(3 << 20)
	content := randomBytes(9 << 20)
	file := must(alice.Upload(bounded(t), bytes.NewReader(content), dunlin.UploadOptions{ChannelID: "far"}))(t)
	up := breaks.Load()
	alice.wantContent(file.ID, dunlin.DownloadOptions{Offset: 1}, content[1:])
	if down := breaks.Load() - up; up < 2 || down < 2 {
		t.Errorf("the link broke %d times going up, and %d coming down", up, down)
	}
}

func testTusResumes(t *testing.T, f fileServer) {
	alice, content := f.member("alice"), randomBytes(300_000)
	const version, chunk = "1.0.0", "application/offset+octet-stream"
	metadata := "channel_id " + base64.StdEncoding.EncodeToString([]byte("far"))
	path := alice.fetch(http.StatusCreated, "POST /v1/uploads", bytes.NewReader(content[:1000]),
		"Tus-Resumable", version, "Upload-Length", "300000", "Upload-Metadata", metadata, "Content-Type", chunk).header.Get("Location")
	id := strings.TrimPrefix(path, "/v1/uploads/")
	patch := func(u *user, status, offset int) {
		t.Helper()
		u.fetch(status, "PATCH "+path, bytes.NewReader(content[offset:][:min(1000, len(content)-offset)]), "Tus-Resumable", version, "Upload-Offset", strconv.Itoa(offset), "Content-Type", chunk)
	}
	offset := func() int {
		t.Helper()
		return must(strconv.Atoi(alice.fetch(http.StatusOK, "HEAD "+path, nil, "Tus-Resumable", version).header.Get("Upload-Offset")))(t)
	}
	// stallAfter sends some more, and falls silent with its connection open.
	stallAfter := func(from int) {
		objects := f.objects[f.regions[len(f.regions)-1]]
		before := objects.given.Load()
		headers := fmt.Sprintf("Tus-Resumable: %s\r\nContent-Type: %s\r\nUpload-Offset: %d\r\nContent-Length: %d", version, chunk, from, len(content)-from)
		alice.stall("PATCH "+path, headers, content[from:from+100_000])
		eventually(t, "most of it has arrived", func() bool { return objects.given.Load() >= before+90_000 })
	}
	patch(alice, http.StatusConflict, 0)
	patch(f.member("bob"), http.StatusNotFound, 1000)
	patch(f.as(protocol.Identity{Workspace: "other", User: "alice"}), http.StatusNotFound, 1000)
	alice.fetch(http.StatusPreconditionFailed, "PATCH "+path, nil)
	alice.fetch(http.StatusNotFound, "GET /v1/files/"+id, nil)

	stallAfter(1000)
	kept := offset()
	if kept < 91_000 {
		t.Fatalf("after a link fell silent, the upload stands at %d", kept)
	}
	stallAfter(kept)
	if c, ok := f.deployment.(*clustered); ok {
		node := c.cores[len(c.cores)-1]
		c.stopCore(node, (*gossip.Cluster).Leave)
		alice.fetch(http.StatusServiceUnavailable, "HEAD "+path, nil)
		c.startCore(node)
		eventually(t, "the core is back", c.settled)
	} else {
		f.restart()
	}
	if after := offset(); after < kept+90_000 {
		t.Fatalf("after a restart in the middle of a request, the upload stands at %d", after)
	}
	from := offset()
	alice.fetch(http.StatusNoContent, "POST "+path, bytes.NewReader(content[from:]),
		"Tus-Resumable", version, "Upload-Offset", strconv.Itoa(from), "Content-Type", chunk, "X-HTTP-Method-Override", "PATCH")
	f.interrupt()
	alice.wantContent(id, dunlin.DownloadOptions{}, content)

	alice.fetch(http.StatusNoContent, "DELETE "+path, nil, "Tus-Resumable", version)
	alice.fetch(http.StatusNotFound, "GET /v1/files/"+id, nil)
	if regions := f.regionsWith(id); regions != nil {
		t.Errorf("a deleted upload is still in %v", regions)
	}
}

// wantAccess tries every way to a file. link is one that the user made earlier.
func (u *user) wantAccess(status int, file protocol.File, link protocol.FileLink) {
	u.t.Helper()
	path := "/v1/files/" + file.ID
	requests := []string{"GET " + path, "HEAD " + path, "GET " + path + "/thumbnail", "GET " + path + "/info", "POST " + path + "/links"}
	if link.URL != "" {
		requests = append(requests, "GET "+link.URL, "GET "+link.ThumbnailURL)
	}
	for _, request := range requests {
		u.fetch(status, request, nil)
	}
	if status != http.StatusOK {
		u.fetch(status, "GET "+path, nil, "If-None-Match", "*")
	}
}

func (u *user) wantRefusedLink(link protocol.FileLink, code protocol.Code) {
	u.t.Helper()
	if got := u.fetch(code.Info().Status, "GET "+link.URL, nil); got.problem.Code != code {
		u.t.Errorf("a link gave %s, want %s", got.body, code)
	}
}

func testFileAccessFollowsItsMessage(t *testing.T, f fileServer) {
	f.create(protocol.KindPrivate, "far", "alice", "bob", "carol")
	f.create(protocol.KindPrivate, "near", "alice", "bob")
	alice, bob, carol, backend := f.member("alice"), f.member("bob"), f.member("carol"), f.backend()
	upload := func(u *user, channelID string) protocol.File {
		return u.post("?name=a.png&channel_id="+channelID, previewtest.PNG(previewtest.Marked(8, 8)))
	}
	link := func(u *user, file protocol.File) protocol.FileLink {
		t.Helper()
		return must(u.FileLink(bounded(t), file.ID, time.Hour))(t)
	}
	refused := func(u *user, code protocol.Code, send protocol.SendRequest) {
		t.Helper()
		if got := u.call("POST /v1/messages", string(must(protocol.Marshal(send))(t))); got.problem.Code != code {
			t.Errorf("%s sending %+v got %d %s, want %s", u.id, send, got.status, got.body, code)
		}
	}
	var none protocol.FileLink

	file := upload(alice, "far")
	alices := link(alice, file)
	alice.wantAccess(http.StatusOK, file, alices)
	for _, stranger := range []*user{bob, backend, f.as(protocol.Identity{Workspace: "other", User: "alice"})} {
		stranger.wantAccess(http.StatusNotFound, file, none)
	}
	send := protocol.SendRequest{ChannelID: "far", Files: []string{file.ID}, IdempotencyKey: "k"}
	refused(bob, protocol.CodeNotFound, send)
	if len(f.regions) > 1 {
		refused(alice, protocol.CodeInvalidArgument, protocol.SendRequest{ChannelID: "near", Files: send.Files})
	}
	refused(alice, protocol.CodeNotFound, protocol.SendRequest{ChannelID: "far", Files: send.Files, ThreadTS: 1})

	device := bob.dial()
	sent := must(alice.Send(bounded(t), send))(t)
	if live := decode[protocol.Event](t, device.expect(protocol.TypeMessage)); !slices.Equal(live.Files, []protocol.File{file}) {
		t.Errorf("the live message has %+v, want %+v", live.Files, file)
	}
	if again := must(alice.Send(bounded(t), send))(t); again != sent || !slices.Equal(bob.history("far")[0].Files, []protocol.File{file}) {
		t.Errorf("the send gave %v and then %v, and history has %+v", sent, again, bob.history("far"))
	}
	refused(alice, protocol.CodeConflict, protocol.SendRequest{ChannelID: "far", Files: send.Files})
	alice.fetch(http.StatusConflict, "DELETE /v1/files/"+file.ID, nil)

	bobs, carols := link(bob, file), link(carol, file)
	carol.wantAccess(http.StatusOK, file, carols)
	f.member("eve").wantAccess(http.StatusNotFound, file, none)
	must(backend.RemoveMember(bounded(t), "far", "carol"))(t)
	carol.wantAccess(http.StatusNotFound, file, carols)
	bob.wantAccess(http.StatusOK, file, bobs)
	alice.want(http.StatusOK, fmt.Sprint("DELETE /v1/channels/far/messages/", sent.TS), "")
	alice.wantAccess(http.StatusNotFound, file, alices)
	bob.wantAccess(http.StatusNotFound, file, bobs)
	backend.wantAccess(http.StatusNotFound, file, none)

	// A backend attaches its own upload for a member, over the socket.
	kept := upload(backend, "near")
	socket := backend.dial()
	socket.writef(`{"type":"send","id":1,"channel_id":"near","as_user":"alice","files":[%q]}`, kept.ID)
	socket.ack()
	bobs = link(bob, kept)
	f.restart()
	bob.wantAccess(http.StatusOK, kept, bobs)
	other := upload(bob, "near")
	for _, forged := range []string{strings.Replace(bobs.URL, kept.ID, other.ID, 1), bobs.URL + "x", strings.Split(bobs.URL, "?")[0]} {
		bob.fetch(http.StatusUnauthorized, "GET "+forged, nil)
	}
	bob.fetch(http.StatusBadRequest, "POST /v1/files/"+kept.ID+"/links?ttl=5h", nil)

	// A message that disappears takes its file with it, and a late retry still succeeds.
	must(backend.CreateChannel(bounded(t), protocol.CreateChannelRequest{
		Kind: protocol.KindGroup, ID: "brief", Members: []string{"alice", "bob"}, Region: f.regions[len(f.regions)-1], DisappearAfter: protocol.Duration(time.Minute),
	}))(t)
	fleeting := upload(alice, "brief")
	send = protocol.SendRequest{ChannelID: "brief", Files: []string{fleeting.ID}, IdempotencyKey: "k"}
	sent, alices = must(alice.Send(bounded(t), send))(t), link(alice, fleeting)
	before := link(bob, fleeting)
	f.stepClock(2 * time.Minute)
	bob.wantAccess(http.StatusNotFound, fleeting, before)
	f.stepClock(time.Minute) // what has expired is destroyed a little later
	eventually(t, "the file is destroyed", func() bool { return f.regionsWith(fleeting.ID) == nil })
	alice.wantAccess(http.StatusNotFound, fleeting, alices)
	if again := must(alice.Send(bounded(t), send))(t); again != sent {
		t.Errorf("the send gave %v, and after its message was destroyed %v", sent, again)
	}
	send.IdempotencyKey = "another"
	refused(alice, protocol.CodeNotFound, send)

	must(f.admin().DisableUser(bounded(t), "bob"))(t)
	bob.wantRefusedLink(bobs, protocol.CodeUserDisabled)
	must(f.admin().EnableUser(bounded(t), "bob"))(t)
	bob.wantAccess(http.StatusOK, kept, bobs)
	must(f.admin().RevokeTokens(bounded(t), "bob"))(t)
	bob.wantRefusedLink(bobs, protocol.CodeTokenRevoked)
	bob = f.member("bob")
	bobs = link(bob, kept)
	bob.wantAccess(http.StatusOK, kept, bobs)

	f.stepClock(protocol.UnsentFileLifetime + time.Hour)
	bob.wantRefusedLink(bobs, protocol.CodeTokenExpired)
	eventually(t, "the unsent file is cleaned up", func() bool { return f.regionsWith(other.ID) == nil })
	bob.wantAccess(http.StatusNotFound, other, none)
	bob.wantAccess(http.StatusOK, kept, link(bob, kept))
	if f.regionsWith(file.ID) == nil {
		t.Error("deleting a message destroyed its file")
	}
}

func withoutObjects(*server) func(string, *core.Config) {
	return func(_ string, config *core.Config) { config.Files.Objects = nil }
}
