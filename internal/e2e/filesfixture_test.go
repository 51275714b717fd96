package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const testFileLimit = 20 << 20

// fileServer is a server with object storage in each region.
type fileServer struct {
	*server
	objects map[string]*trackedObjects
}

// fileFeature runs on folders, or on S3 where there are real servers.
func fileFeature(name string, test func(*testing.T, fileServer)) feature {
	var prepared sync.Map // the feature runs on several servers at once
	prepare := func(s *server) func(string, *core.Config) {
		f := fileServer{s, make(map[string]*trackedObjects)}
		prepared.Store(s, f)
		return func(region string, config *core.Config) {
			if f.objects[region] == nil {
				f.objects[region] = &trackedObjects{Store: config.Files.Objects}
			}
			config.Files = core.FilesConfig{Objects: f.objects[region], MaxFileBytes: testFileLimit, CleanInterval: 100 * time.Millisecond}
		}
	}
	return feature{name: name, prepare: prepare, test: func(t *testing.T, s *server) {
		f, _ := prepared.LoadAndDelete(s)
		test(t, f.(fileServer))
	}}
}

// trackedObjects knows which keys a store has been offered, and how many bytes.
type trackedObjects struct {
	objectstore.Store
	keys  sync.Map
	given atomic.Int64
}

func (o *trackedObjects) Write(p []byte) (int, error) {
	o.given.Add(int64(len(p)))
	return len(p), nil
}

func (o *trackedObjects) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	o.keys.Store(key, true)
	return o.Store.Put(ctx, key, io.TeeReader(content, o))
}

// holding counts the objects whose keys contain part. It asks the store, since a call
// that a restart cuts short may take effect and still return an error.
func (o *trackedObjects) holding(t *testing.T, part string) (count int) {
	t.Helper()
	for offered := range o.keys.Range {
		if key := offered.(string); strings.Contains(key, part) {
			content, err := o.Read(bounded(t), key, 0, 1)
			if !errors.Is(err, objectstore.ErrNotFound) {
				check(t, err)
				check(t, content.Close())
				count++
			}
		}
	}
	return count
}

// regionsWith returns the regions that hold any object of a file.
func (f fileServer) regionsWith(fileID string) (regions []string) {
	for _, region := range f.regions {
		if f.objects[region].holding(f.t, fileID) > 0 {
			regions = append(regions, region)
		}
	}
	return regions
}

func randomBytes(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

// fetched is an answer with its headers.
type fetched struct {
	answer
	header http.Header
}

// fetch makes one request that must get this status. Its target is a path, which is
// called with the token, or a link, which is not. Headers are name, value, name, value.
func (u *user) fetch(status int, request string, body io.Reader, headers ...string) fetched {
	u.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	if strings.HasPrefix(target, "/") {
		target, headers = u.URL()+target, append(headers, "Authorization", "Bearer "+u.token)
	}
	r := must(http.NewRequestWithContext(bounded(u.t), method, target, body))(u.t)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := u.http.Do(r)
	check(u.t, err)
	defer response.Body.Close()
	got := fetched{answer{status: response.StatusCode, body: string(must(io.ReadAll(response.Body))(u.t))}, response.Header}
	if got.status != status {
		u.t.Fatalf("%s: %.100s %q = %d %.200s, want %d", u.id, request, headers, got.status, got.body, status)
	}
	if status >= http.StatusBadRequest && method != http.MethodHead {
		check(u.t, protocol.Unmarshal([]byte(got.body), &got.problem))
	}
	return got
}

func (u *user) post(query string, content []byte, headers ...string) (file protocol.File) {
	u.t.Helper()
	got := u.fetch(http.StatusCreated, "POST /v1/files"+query, bytes.NewReader(content), headers...)
	check(u.t, protocol.Unmarshal([]byte(got.body), &file))
	return file
}

func (u *user) wantContent(fileID string, options dunlin.DownloadOptions, want []byte) {
	u.t.Helper()
	content := must(u.Download(bounded(u.t), fileID, options))(u.t)
	defer content.Close()
	if got := must(io.ReadAll(content))(u.t); !bytes.Equal(got, want) {
		u.t.Fatalf("%s got %d bytes of %s with %+v, which are not the %d expected", u.id, len(got), fileID, options, len(want))
	}
}

// stall starts a request with a body of this length, sends only its start, and leaves
// the connection open.
func (u *user) stall(request, headers string, start []byte) net.Conn {
	u.t.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(u.URL(), "http://")))(u.t)
	u.t.Cleanup(func() { _ = conn.Close() })
	head := request + " HTTP/1.1\r\nHost: edge\r\nAuthorization: Bearer " + u.token + "\r\n" + headers + "\r\n\r\n"
	must(conn.Write(append([]byte(head), start...)))(u.t)
	return conn
}

// brittleConn breaks once so many bytes have crossed it, either way.
type brittleConn struct {
	net.Conn
	left   atomic.Int64
	breaks *atomic.Int64
}

func (c *brittleConn) spend(n int, err error) (int, error) {
	if left := c.left.Add(-int64(n)); left <= 0 && left+int64(n) > 0 {
		c.breaks.Add(1)
		_ = c.Close()
	}
	return n, err
}

func (c *brittleConn) Read(p []byte) (int, error)  { return c.spend(c.Conn.Read(p)) }
func (c *brittleConn) Write(p []byte) (int, error) { return c.spend(c.Conn.Write(p)) }

// overBrittleLinks returns the user with connections that break, and a count of breaks.
func (u *user) overBrittleLinks(bytes int64) (*user, *atomic.Int64) {
	brittle, breaks := *u, new(atomic.Int64)
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &brittleConn{Conn: conn, breaks: breaks}
		c.left.Store(bytes)
		return c, nil
	}
	brittle.http = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
	brittle.Client = must(dunlin.New(dunlin.Config{URL: u.URL(), Token: u.token, HTTPClient: brittle.http}))(u.t)
	return &brittle, breaks
}
