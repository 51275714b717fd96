package web

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func get(t *testing.T, path string, self protocol.Edge, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	if !(Pages{}).Has(path) {
		t.Fatalf("there is no %s", path)
	}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://chat.example.com"+path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	Pages{}.Serve(w, r, self)
	return w
}

func TestTheChatPageIsUnder100KBGzipped(t *testing.T) {
	paths := []string{"/", "/sw.js"}
	for _, link := range regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(get(t, "/", protocol.Edge{}).Body.String(), -1) {
		paths = append(paths, link[1])
	}
	size := 0
	for _, path := range paths {
		size += get(t, path, protocol.Edge{}, "Accept-Encoding", "gzip, br").Body.Len()
	}
	if t.Logf("%v are %d bytes", paths, size); size >= 100_000 || len(paths) < 4 {
		t.Fail()
	}
}

func TestEachFileHasATypeAPolicyAndTwoEncodings(t *testing.T) {
	for path := range assets() {
		plain, packed := get(t, path, protocol.Edge{}), get(t, path, protocol.Edge{}, "Accept-Encoding", "gzip")
		reader, err := gzip.NewReader(packed.Body)
		if err != nil {
			t.Fatal(path, err)
		}
		if unpacked, err := io.ReadAll(reader); err != nil || !bytes.Equal(unpacked, plain.Body.Bytes()) {
			t.Errorf("%s unpacks to something else: %v", path, err)
		}
		if header := plain.Header(); header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s has the headers %v", path, header)
		}
		if again := get(t, path, protocol.Edge{}, "If-None-Match", plain.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again to a browser that has it: %d", path, again.Code)
		}
	}
}

func TestPathsAndTheUDPPortOfAProxiedEdge(t *testing.T) {
	if moved := get(t, "/admin", protocol.Edge{}); moved.Header().Get("Location") != "/admin/" {
		t.Errorf("/admin gives %v", moved.Header())
	}
	for _, path := range []string{"/assets", "/assets/", "/web.go", "//"} {
		if (Pages{}).Has(path) {
			t.Errorf("%s is served", path)
		}
	}
	proxied := get(t, "/", protocol.Edge{WebTransportURL: "https://chat.example.com:7420/connect"})
	if got := proxied.Header().Get("Content-Security-Policy"); !strings.HasSuffix(got, "connect-src 'self' https://chat.example.com:7420") {
		t.Errorf("the policy is %s", got)
	}
}
