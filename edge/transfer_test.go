package edge

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// pipeListener hands a server one connection whose deadlines follow a fake clock.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
	once  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

// overPipe serves handler with the edge's timeouts, in HTTP/1.1 and then HTTP/2.
func overPipe(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, client *http.Client, stop func())) {
	for _, version := range []string{"HTTP1", "HTTP2"} {
		t.Run(version, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var protocols http.Protocols
				protocols.SetHTTP1(version == "HTTP1")
				protocols.SetUnencryptedHTTP2(version == "HTTP2")
				h := newHTTPServer(Config{}.withDefaults(), handler)
				h.server.Protocols = &protocols
				listener := &pipeListener{conns: make(chan net.Conn, 1)}
				go func() { _ = h.server.Serve(listener) }()
				defer h.server.Close()
				client := &http.Client{Transport: &http.Transport{
					Protocols: &protocols, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
					DialContext: func(context.Context, string, string) (net.Conn, error) {
						near, far := net.Pipe()
						listener.conns <- far
						return near, nil
					},
				}}
				defer client.CloseIdleConnections()
				test(t, client, h.limitTransfers)
			})
		})
	}
}

const (
	transferSteps = 10
	stepBytes     = 64 << 10
	slowPause     = protocol.IdleTimeout * 3 / 4
)

func TestUploadLastsWhileItMoves(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		if n, err := io.Copy(io.Discard, r.Body); errors.Is(err, os.ErrDeadlineExceeded) {
			w.WriteHeader(http.StatusRequestTimeout)
		} else if n != transferSteps*stepBytes || r.Context().Err() != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}
	overPipe(t, handler, func(t *testing.T, client *http.Client, stop func()) {
		upload := func(path string, pause time.Duration) bool {
			body, sender := io.Pipe()
			var sending sync.WaitGroup
			defer sending.Wait()
			sending.Go(func() {
				defer sender.Close()
				for range transferSteps {
					time.Sleep(pause)
					_, _ = sender.Write(make([]byte, stepBytes))
				}
			})
			response, err := client.Post("http://edge"+path, "", body)
			if err != nil {
				return false
			}
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		}
		if !upload(protocol.FilesPath, slowPause) {
			t.Error("a slow upload was cut")
		}
		if upload(protocol.FilesPath, protocol.IdleTimeout+time.Second) {
			t.Error("a stalled upload was not dropped")
		}
		if upload("/v1/messages", slowPause) {
			t.Error("a slow body that is no file was not dropped")
		}
		time.AfterFunc(2*slowPause, stop)
		if upload(protocol.FilesPath, slowPause) {
			t.Error("an upload outlasted the start of a shutdown")
		}
	})
}

func TestDownloadLastsWhileItMoves(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < transferSteps && r.Context().Err() == nil; i++ {
			_, _ = w.Write(make([]byte, stepBytes))
		}
	}
	overPipe(t, handler, func(t *testing.T, client *http.Client, _ func()) {
		download := func(pause time.Duration) (err error) {
			response, err := client.Get("http://edge" + protocol.FileLinksPath + "f")
			check(t, err)
			defer response.Body.Close()
			for i := 0; i < transferSteps && err == nil; i++ {
				time.Sleep(pause)
				_, err = io.CopyN(io.Discard, response.Body, stepBytes)
			}
			return err
		}
		if err := download(slowPause); err != nil {
			t.Errorf("a slow download was cut: %v", err)
		}
		if download(3*protocol.IdleTimeout) == nil {
			t.Error("a stalled download was not dropped")
		}
	})
}
