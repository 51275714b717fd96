package limitstest

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/protocol"
)

// crowdReconnects has 10,000 users at one address sign in and sync at once, beside another workspace.
func crowdReconnects(c *client) {
	c.in(protocol.Identity{Workspace: "other", User: "ann"}).signIn()
	conns, failures := make([]*websocket.Conn, 10_000), make(chan error, 10_000)
	var crowd sync.WaitGroup
	begin := make(chan struct{})
	for i := range conns {
		frames := c.as(fmt.Sprint("u", i), protocol.RoleMember).hello() + "\n" + `{"type":"sync"}`
		crowd.Go(func() {
			<-begin
			conn, _, err := websocket.Dial(c.ctx, "ws://"+c.address+protocol.ConnectPath, nil) //nolint:bodyclose // the library owns the body
			if conns[i] = conn; err == nil {
				err = conn.Write(c.ctx, websocket.MessageText, []byte(frames))
			}
			for message := []byte(nil); err == nil && !strings.Contains(string(message), `"synced"`); {
				if _, message, err = conn.Read(c.ctx); strings.Contains(string(message), `"error"`) {
					err = fmt.Errorf("refused: %s", message)
				}
			}
			if err != nil {
				failures <- err
			}
		})
	}
	close(begin)
	crowd.Wait()
	for _, conn := range conns {
		if conn != nil {
			_ = conn.CloseNow()
		}
	}
	if len(failures) > 0 {
		c.t.Errorf("%d did not get through, such as: %v", len(failures), <-failures)
	}
}

// floodLeavesRoom has one workspace's backends, each within its own rate, send all at once.
// Meanwhile another workspace's user sends one message after another, and is never refused.
func floodLeavesRoom(c *client) {
	const backends, rounds, batch = 40, 10, 500
	quiet, loud := c.signIn(), make([]*socket, backends)
	for i := range loud {
		backend := c.in(protocol.Identity{Workspace: "loud", User: fmt.Sprint("bot", i), Role: protocol.RoleServer})
		backend.do("POST /v1/channels", fmt.Sprintf(`{"kind":"public","id":"c%d"}`, i))
		loud[i] = backend.signIn()
	}
	var flood sync.WaitGroup
	var left, refused atomic.Int64
	left.Store(backends)
	defer flood.Wait()
	for i, s := range loud {
		frames := strings.Repeat(fmt.Sprintf(`{"type":"send","channel_id":"c%d","text":"%s"}`+"\n", i, letters(200)), batch)
		flood.Go(func() {
			for range rounds {
				s.write(frames)
			}
		})
		flood.Go(func() {
			defer left.Add(-1)
			for answers := 0; answers < rounds*batch; {
				_, message, err := s.conn.Read(c.ctx)
				if err != nil {
					return
				}
				refusals := bytes.Count(message, []byte(`"type":"error"`))
				refused.Add(int64(refusals))
				answers += refusals + bytes.Count(message, []byte(`"type":"ack"`))
			}
		})
	}
	sent := 0
	for ; left.Load() > 0; sent++ {
		got := quiet.ask(`{"type":"send","channel_id":"c","text":"hi"}`)
		for got.Type == protocol.TypeMessage {
			got = quiet.next()
		}
		if got.Code != taken {
			c.t.Fatalf("the quiet workspace got %s", got.body)
		}
	}
	c.t.Logf("%d sends were taken beside %d, of which %d were refused", sent, backends*rounds*batch, refused.Load())
}
