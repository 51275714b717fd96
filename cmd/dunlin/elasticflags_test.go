package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServeRefusesBadSearchServers(t *testing.T) {
	inFreshFolder(t)
	unused := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a server was called") }))
	defer unused.Close()
	const serve = "serve --listen=127.0.0.1:0 "
	address := unused.Listener.Addr().String()
	engine, queue := "--elasticsearch="+unused.URL, " --kafka="+address
	for flags, cause := range map[string]string{
		queue:                                       "name one with --elasticsearch",
		"--elasticsearch=" + address:                "http://HOST:9200",
		engine + " --elasticsearch-shards=0":        "--elasticsearch-shards",
		engine + " --elasticsearch-ca=missing.pem":  "missing.pem",
		engine + queue + " --kafka-retention=never": "must be bounded",
		engine + queue + " --kafka-topic=a/b":       `topic "a/b"`,
		engine + queue + " --kafka-user=core":       "go together",
		engine + queue + " --kafka-key=key.pem":     "go together",
	} {
		wantFailure(t, serve+flags, cause)
	}
}
