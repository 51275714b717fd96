package limitstest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	secret = "a-secret-for-tests-that-is-long-enough"
	// refusalTime caps the server's processor time for one input that is past a limit.
	refusalTime = 500 * time.Millisecond
	// taken is the outcome of what was not refused.
	taken protocol.Code = ""
)

// client calls a server on which ann, an admin, is in the public channel c.
type client struct {
	t       *testing.T
	ctx     context.Context
	address string
	token   string
	http    *http.Client
	// spent returns the server's processor time.
	spent func() time.Duration
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (c client) as(user string, role protocol.Role) *client {
	return c.in(protocol.Identity{User: user, Role: role})
}

func (c client) in(id protocol.Identity) *client {
	c.token = must(token.Sign([]byte(secret), id, time.Now().Add(time.Hour)))(c.t)
	return &c
}

// answer has those fields of any answer or frame that trials look at.
type answer struct {
	Code    protocol.Code      `json:"code"`
	Type    protocol.FrameType `json:"type"`
	TS      string             `json:"ts"`
	HasMore bool               `json:"has_more"`
	body    []byte
	header  http.Header
}

func fields[T any](c *client, a answer) (decoded T) {
	c.t.Helper()
	must(0, protocol.Unmarshal(a.body, &decoded))(c.t)
	return decoded
}

// call makes a request such as "GET /v1/channels". Headers are name, value, name, value. It
// may be called from any goroutine, and so gives a failure to get an answer as a code.
func (c *client) call(request, body string, headers ...string) (got answer) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.ctx, method, "http://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return answer{Code: protocol.Code(err.Error())}
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	if len(body) > protocol.MaxBodyBytes { // or the refusal could be lost in a reset
		r.Header.Set("Expect", "100-continue")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(r)
	if err != nil {
		return answer{Code: protocol.Code(fmt.Sprintf("%.200v", err))}
	}
	defer response.Body.Close()
	got.body, _ = io.ReadAll(response.Body)
	_ = protocol.Unmarshal(got.body, &got) // not every answer is JSON
	if got.header = response.Header; response.StatusCode >= http.StatusBadRequest {
		got.Code = cmp.Or(got.Code, protocol.Code(fmt.Sprint(response.StatusCode)))
	}
	return got
}

// do is call for what must succeed.
func (c *client) do(request, body string, headers ...string) answer {
	c.t.Helper()
	got := c.call(request, body, headers...)
	if got.Code != taken {
		c.t.Fatalf("%.100s gave %s %.300s", request, got.Code, got.body)
	}
	return got
}

// say posts text in c, and returns the message's path.
func (c *client) say(text string) string {
	c.t.Helper()
	return "/v1/channels/c/messages/" + c.do("POST /v1/messages", `{"channel_id":"c","text":"`+text+`"}`).TS
}

// want checks an outcome.
func (c *client) want(what string, got, want protocol.Code) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s gave %q, want %q", what, got, want)
	}
}

// quickly caps what the server may spend while do runs.
func (c *client) quickly(what string, do func()) {
	c.t.Helper()
	before := c.spent()
	if do(); c.spent()-before > refusalTime {
		c.t.Errorf("%s took %v of the server's time", what, c.spent()-before)
	}
}

// socket is a WebSocket.
type socket struct {
	*client
	conn   *websocket.Conn
	unread []byte
}

func (c *client) dial() *socket {
	c.t.Helper()
	conn, _, err := websocket.Dial(c.ctx, "ws://"+c.address+protocol.ConnectPath, nil) //nolint:bodyclose // the library owns the body
	must(conn, err)(c.t).SetReadLimit(protocol.MaxQueueBytes)
	c.t.Cleanup(func() { _ = conn.CloseNow() })
	return &socket{client: c, conn: conn}
}

func (c *client) hello() string { return `{"type":"hello","token":"` + c.token + `"}` }

func (c *client) signIn() *socket {
	c.t.Helper()
	s := c.dial()
	c.want("hello", s.ask(c.hello()).Code, taken)
	return s
}

// write ignores a failure: the server may hang up in the middle, and next says why.
func (s *socket) write(frame string) { _ = s.conn.Write(s.ctx, websocket.MessageText, []byte(frame)) }

func (s *socket) next() (got answer) {
	s.t.Helper()
	if len(s.unread) == 0 {
		_, message, err := s.conn.Read(s.ctx)
		s.unread = must(message, err)(s.t)
	}
	got.body, s.unread, _ = bytes.Cut(s.unread, []byte("\n"))
	must(0, protocol.Unmarshal(got.body, &got))(s.t)
	return got
}

func (s *socket) ask(frame string) answer {
	s.t.Helper()
	s.write(frame)
	return s.next()
}

// list returns n items, each a format with its number, joined by commas.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func letters(n int) string { return strings.Repeat("a", n) }

// padded returns a JSON object with spaces that make it n bytes long.
func padded(object string, n int) string {
	return object[:len(object)-1] + strings.Repeat(" ", n-len(object)) + "}"
}
