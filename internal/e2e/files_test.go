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
			testHostileFilesNeverRun(t, f)
			testImages(t, f)
			testFileLimits(t, f)
			testSDKResumes(t, f)
			testTusResumes(t, f)
		}),
		feature{name: "FilesNeedStorage", test: func(t *testing.T, s *server) {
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
