package edge

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func wantProblem(t *testing.T, got response, status int, code protocol.Code) {
	t.Helper()
	if got.status != status || got.header.Get("Content-Type") != protocol.ProblemContentType ||
		decode[protocol.Error](t, string(got.body)).Code != code {
		t.Errorf("got %d %s, want %d %s", got.status, got.body, status, code)
	}
}

func TestRESTReachesTheCoreWithItsCaller(t *testing.T) {
	over(t, []variant{plainWS, secureWS}, func(t *testing.T, f *fixture) {
		id := protocol.Identity{Workspace: "acme", User: "bot", Role: protocol.RoleServer}
		bearer := "bearer " + sign(t, id, time.Hour)
		f.start()
		for _, want := range []restCall{
			{http.MethodPost, "/v1/messages", `{"text":"hi"}`, id},
			{http.MethodGet, protocol.OpenAPIPath, "", protocol.Identity{}},
		} {
			if got := decode[restCall](t, string(f.call(want.Method, want.Path, want.Body, "Authorization", bearer).body)); got != want {
				t.Errorf("the core got %+v, want %+v", got, want)
			}
		}
		for _, path := range []string{protocol.HealthPath, protocol.ReadyPath, protocol.EdgesPath, protocol.OpenAPIPath} {
			if got := f.call(http.MethodGet, path, ""); got.status != http.StatusOK {
				t.Errorf("GET %s with no token = %d %s", path, got.status, got.body)
			}
		}
	})
}

func TestRequestsThatTheEdgeRefuses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS)
	f.core.onREST = func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s reached the core", r.URL) }
	f.start()
	valid, expired := tokenFor(t, "alice"), sign(t, protocol.Identity{User: "alice"}, -time.Hour)
	for _, tt := range []struct {
		name, method, path, authorization string
		want                              protocol.Code
	}{
		{"no token", http.MethodGet, "/v1/channels", "", protocol.CodeInvalidToken},
		{"a token in the URL", http.MethodGet, "/v1/channels?access_token=" + valid, "", protocol.CodeInvalidToken},
		{"another scheme", http.MethodGet, "/v1/channels", "Basic " + valid, protocol.CodeInvalidToken},
		{"a bad token", http.MethodGet, "/v1/channels", "Bearer x" + valid, protocol.CodeInvalidToken},
		{"an expired token", http.MethodGet, "/v1/channels", "Bearer " + expired, protocol.CodeTokenExpired},
		{"an unknown path", http.MethodGet, "/v2/channels", "Bearer " + valid, protocol.CodeNotFound},
		{"a way round the token", http.MethodGet, "/openapi.json/../v1/channels", "", protocol.CodeNotFound},
		{"a wrong method", http.MethodPost, protocol.HealthPath, "", protocol.CodeWrongMethod},
		{"connect with no upgrade", http.MethodGet, protocol.ConnectPath, "", protocol.CodeInvalidArgument},
	} {
		t.Run(tt.name, func(t *testing.T) {
			wantProblem(t, f.call(tt.method, tt.path, "", "Authorization", tt.authorization), tt.want.Info().Status, tt.want)
		})
	}
	if got := f.call(http.MethodGet, protocol.HealthPath, "", "Cookie", strings.Repeat("x", 2*maxHeaderBytes)); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("huge headers got status %d", got.status)
	}
	if got := f.call(http.MethodGet, protocol.ConnectPath, "", "Upgrade", "websocket"); got.status != http.StatusBadRequest {
		t.Errorf("half a handshake got status %d", got.status)
	}
}

func TestReadinessFollowsTheCore(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS).start()
	for want, cause := range map[protocol.Code]error{
		protocol.CodeStorageFull: protocol.Errorf(protocol.CodeStorageFull, "the disk is full"),
		protocol.CodeUnavailable: errors.New("not for clients"),
	} {
		f.core.notReady.Store(&cause)
		wantProblem(t, f.call(http.MethodGet, protocol.ReadyPath, ""), http.StatusServiceUnavailable, want)
	}
	if got := f.call(http.MethodGet, protocol.HealthPath, ""); got.status != http.StatusOK {
		t.Errorf("health = %d, want it to pass while not ready", got.status)
	}
}

func TestAConnectionThatSendsNoRequestIsClosed(t *testing.T) {
	over(t, []variant{plainWS, secureWS}, func(t *testing.T, f *fixture) {
		f.cfg.HelloTimeout = 50 * time.Millisecond
		_, err := io.ReadAll(f.start().dialTCP())
		check(t, err)
	})
}

func TestCORS(t *testing.T) {
	t.Parallel()
	const listed, other = "https://app.example.com", "https://other.example.com"
	for _, tt := range []struct {
		name    string
		allowed []string
		origin  string
		want    string
	}{
		{"a listed origin", []string{listed}, listed, listed},
		{"another origin", []string{listed}, other, ""},
		{"an empty list", nil, listed, ""},
		{"any origin", []string{"*"}, other, "*"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(t, plainWS)
			f.cfg.AllowedOrigins = tt.allowed
			preflight := f.start().call(http.MethodOptions, "/v1/messages", "", "Origin", tt.origin,
				"Access-Control-Request-Method", http.MethodDelete, "Access-Control-Request-Headers", "authorization,content-type,idempotency-key,range,tus-resumable,upload-offset")
			refusal := f.call(http.MethodGet, "/v1/channels", "", "Origin", tt.origin)
			for _, answer := range []response{preflight, refusal} {
				if got := answer.header.Get("Access-Control-Allow-Origin"); got != tt.want {
					t.Errorf("status %d allows origin %q, want %q", answer.status, got, tt.want)
				}
			}
		})
	}
}

func TestOriginsThatMayConnect(t *testing.T) {
	over(t, []variant{plainWS, secureWS, pinnedWT}, func(t *testing.T, f *fixture) {
		f.cfg.AllowedOrigins = []string{"https://app.example.com", "https://*.example.org"}
		f.start()
		for origin, want := range map[string]bool{
			f.server.URL():                     true,
			"https://app.example.com":          true,
			"https://team.example.org":         true,
			"https://app.example.com.evil.com": false,
			"http://app.example.com":           false,
			"http://127.0.0.1:1":               false,
			"null":                             false,
		} {
			if _, err := f.tryDial(http.Header{"Origin": {origin}}); (err == nil) != want || !want && !strings.Contains(err.Error(), "403") {
				t.Errorf("dial from %s: %v; want allowed = %v", origin, err, want)
			}
		}
	})
}

func TestOwnOriginMayLeaveOutItsPort(t *testing.T) {
	for host, want := range map[string]bool{"chat.example.com": true, "chat.example.com:443": true, "chat.example.com:8443": false} {
		if got := isOwnOrigin("https://chat.example.com", host); got != want {
			t.Errorf("isOwnOrigin for host %s = %v", host, got)
		}
	}
}

func TestAdvertisedURLs(t *testing.T) {
	for _, tt := range []struct {
		name string
		cfg  Config
		host string
		want string
	}{
		{"plain", Config{}, "localhost:7420", "http://localhost:7420 ws://localhost:7420/connect https://localhost:7420/connect"},
		{"a mapped port", Config{}, "[::1]", "http://[::1] ws://[::1]/connect https://[::1]:80/connect"},
		{"own TLS", Config{TLSCertFile: "c"}, "a.example", "https://a.example wss://a.example/connect https://a.example:443/connect"},
		{"behind a proxy", Config{BehindProxy: true}, "a.example", "https://a.example wss://a.example/connect https://a.example:7420/connect"},
		{"a public URL", Config{TLSCertFile: "c", PublicURL: "https://b.example:8443"}, "a.example", "https://b.example:8443 wss://b.example:8443/connect https://b.example:8443/connect"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			edge, err := advertise(tt.cfg, tt.host, 7420)
			if got := edge.URL + " " + edge.WebSocketURL + " " + edge.WebTransportURL; err != nil || got != tt.want {
				t.Errorf("got %s, %v; want %s", got, err, tt.want)
			}
		})
	}
}
