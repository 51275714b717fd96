package e2e

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	prepare := func(s *server) func(string, *core.Config) {
		s.configureEdge = func(config *edge.Config) { config.TrustedProxies = []string{"127.0.0.1"} }
		return nil
	}
	features = append(features, feature{name: "AuditLogHasTheAddressBehindAProxy", prepare: prepare, test: testAuditLogHasTheAddressBehindAProxy})
}

func testAuditLogHasTheAddressBehindAProxy(t *testing.T, s *server) {
	const client, claimed = "192.0.2.7", "198.51.100.1"
	s.create(protocol.KindPublic, "c", "root")
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url))(t))
	proxied := s.serveMock(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = client + ":5000" // which the proxy adds to the header
		proxy.ServeHTTP(w, r)
	}))
	root := s.admin()
	root.Client = must(dunlin.New(dunlin.Config{URL: proxied, Token: root.token}))(t)
	before := must(s.auditor().AuditHead(bounded(t)))(t).Seq

	root.fetch(http.StatusOK, "POST /v1/admin/users/bob/enable", nil, "X-Forwarded-For", claimed, "Forwarded", "for="+claimed, "X-Real-IP", claimed)
	d := root.dialWith(&websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {claimed}}})
	d.writef(`{"type":"call","method":"POST","path":"/v1/admin/users/bob/disable"}`)
	d.expect(protocol.TypeResult)
	d.writef(`{"type":"send","channel_id":"c","text":"hi"}`)
	d.ack()

	from := make(map[string]string)
	for _, entry := range collect(t, s.auditor().Audit(bounded(t), dunlin.AuditQuery{})) {
		if entry.Seq > before {
			from[entry.Action] = entry.Address
		}
	}
	for _, action := range []string{"enableUser", "disableUser", "sendMessage"} {
		if from[action] != client {
			t.Errorf("%s is from %q, want %s", action, from[action], client)
		}
	}
}
