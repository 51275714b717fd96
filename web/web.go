// Package web embeds the built chat page and admin console, and serves them.
//
// Invariant: a page can load and connect to nothing but the edge that served it, and runs
// no script but its own files.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

//go:embed dist
var dist embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src 'self'; manifest-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'"

// contentTypes does not depend on the machine's own table, which can be wrong.
var contentTypes = map[string]string{
	".html":        "text/html; charset=utf-8",
	".js":          "text/javascript; charset=utf-8",
	".css":         "text/css; charset=utf-8",
	".txt":         "text/plain; charset=utf-8",
	".svg":         "image/svg+xml",
	".webmanifest": "application/manifest+json",
}

type asset struct {
	contentType, tag string
	plain, gzipped   []byte
}

// assets are by URL path. Each is read and compressed when it is first asked for.
var assets = sync.OnceValue(func() map[string]func() asset {
	byPath := map[string]func() asset{}
	_ = fs.WalkDir(dist, "dist", func(name string, entry fs.DirEntry, _ error) error { // what is embedded cannot fail
		if !entry.IsDir() {
			byPath[strings.TrimSuffix(strings.TrimPrefix(name, "dist"), "index.html")] = sync.OnceValue(func() asset { return load(name) })
		}
		return nil
	})
	return byPath
})

func load(name string) asset {
	plain, _ := dist.ReadFile(name)
	var gzipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return asset{contentTypes[path.Ext(name)], fmt.Sprintf(`W/"%.12x"`, sha256.Sum256(plain)), plain, gzipped.Bytes()}
}

// Pages is what an edge is handed.
type Pages struct{}

// Has reports whether a URL's path is a page, or a file of one.
func (Pages) Has(path string) bool { return assets()[path] != nil || assets()[path+"/"] != nil }

// Serve answers for a path that it has. self is where the page will be told to connect.
func (Pages) Serve(w http.ResponseWriter, r *http.Request, self protocol.Edge) {
	get := assets()[r.URL.Path]
	if get == nil {
		http.Redirect(w, r, r.URL.Path+"/", http.StatusMovedPermanently)
		return
	}
	file, header := get(), w.Header()
	header.Set("Content-Security-Policy", policy+webTransportSource(r.Host, self))
	header.Set("Content-Type", file.contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", file.tag)
	header.Add("Vary", "Accept-Encoding")
	content := file.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && r.Header.Get("Range") == "" {
		header.Set("Content-Encoding", "gzip")
		content = file.gzipped
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// webTransportSource allows the UDP port where it is not the page's own, as behind a proxy.
func webTransportSource(host string, self protocol.Edge) string {
	target, err := url.Parse(self.WebTransportURL)
	if err != nil || target.Host == "" || target.Host == host || strings.ContainsAny(target.Host, ";,[") {
		return ""
	}
	return " https://" + target.Host
}
