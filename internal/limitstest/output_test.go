package limitstest

import (
	"bytes"
	"fmt"
	"image"
	_ "image/jpeg" // a thumbnail can be one
	"image/png"
	"path"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// sayLarge posts n messages of 40,000 bytes.
func (c *client) sayLarge(n int) {
	for range n {
		c.say(letters(protocol.MaxTextChars))
	}
}

// found waits until a query finds something.
func (c *client) found(query string) protocol.SearchPage {
	for poll := time.Tick(20 * time.Millisecond); ; <-poll { // do fails when the trial's time is up
		if page := fields[protocol.SearchPage](c, c.do("POST /v1/search", `{"query":"`+query+`"}`)); page.Total > 0 {
			return page
		}
	}
}

func (c *client) wantNear(what string, got, limit, slack int) {
	c.t.Helper()
	if got < limit-slack || got > limit+slack {
		c.t.Errorf("%s is %d, want %d", what, got, limit)
	}
}

// outputTrials are of the limits that cut short, and do not refuse.
func outputTrials() []trial {
	const oneMessage = 2 * protocol.MaxTextChars
	return []trial{
		{what: "a page of a list", run: func(c *client) {
			c.sayLarge(500)
			page := c.do("GET /v1/channels/c/messages?limit=1000", "")
			if c.wantNear("the page", len(page.body), protocol.MaxPageBytes, oneMessage); !page.HasMore {
				c.t.Error("it has no has_more")
			}
		}},
		{what: "a page of a sync", run: func(c *client) {
			c.sayLarge(100)
			s, size := c.signIn(), 0
			frame := s.ask(`{"type":"sync","cursors":{"c":0}}`)
			for ; frame.Type != protocol.TypeSynced; frame = s.next() {
				size += len(frame.body)
			}
			if c.wantNear("the page", size, protocol.SyncPageBytes, oneMessage); !frame.HasMore {
				c.t.Error("it has no has_more")
			}
		}},
		{what: "a call's answer", run: func(c *client) {
			c.sayLarge(200)
			const fit = protocol.MaxResultBytes / protocol.MaxTextChars
			for limit, want := range map[int]protocol.Code{fit: taken, fit + 1: tooLarge, 1000: tooLarge} {
				c.want(number(limit), c.signIn().ask(fmt.Sprintf(`{"type":"call","method":"GET","path":"/v1/channels/c/messages?limit=%d"}`, limit)).Code, want)
			}
		}},
		{what: "what waits for one connection", run: func(c *client) {
			const fit = protocol.MaxQueueBytes/protocol.MaxTextChars - 1
			s := c.signIn()
			c.sayLarge(fit)
			for range fit {
				c.want("a reader just within the limit", s.next().Code, taken)
			}
			c.sayLarge(4 * fit) // the kernel holds some too
			// The close frame is given up on if it waits long, so only the closing is sure.
			for received := 0; ; {
				_, message, err := s.conn.Read(c.ctx)
				if received += len(message); c.ctx.Err() != nil || received > 4*fit*protocol.MaxTextChars {
					c.t.Fatalf("a reader far behind got %d bytes, and was not closed", received)
				}
				if err != nil {
					return
				}
			}
		}},
		{what: "a thumbnail's longer side", run: func(c *client) {
			for _, width := range []int{480, 481, 5000} {
				var picture bytes.Buffer
				must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, width, width/2))))(c.t)
				thumbnail, _, err := image.DecodeConfig(bytes.NewReader(c.do("GET /v1/files/"+c.upload(picture.String()).ID+"/thumbnail", "").body))
				c.wantNear("the width", must(thumbnail, err)(c.t).Width, 480, 0)
			}
		}},
		{what: "a query", run: func(c *client) {
			for query, want := range map[string]bool{
				letters(protocol.MaxQueryChars): false, letters(protocol.MaxQueryChars + 1): true,
				strings.ReplaceAll(list(protocol.MaxQueryWords, "w%d"), ",", " "): false, strings.ReplaceAll(list(protocol.MaxQueryWords+1, "w%d"), ",", " "): true,
				strings.Repeat("語", protocol.MaxTextChars): true, strings.Repeat("-a* in:c ", 4000): true,
			} {
				c.quickly("a search", func() {
					if got := bytes.Contains(c.do("POST /v1/search", `{"query":"`+query+`"}`).body, []byte("query_shortened")); got != want {
						c.t.Errorf("%d bytes of %.20q: shortened is %t", len(query), query, got)
					}
				})
			}
		}},
		{what: "a word", run: func(c *client) {
			c.sayLarge(1)
			c.found(letters(200) + "b")
			if got := fields[protocol.SearchPage](c, c.do("POST /v1/search", `{"query":"`+letters(199)+`b"}`)); got.Total != 0 {
				c.t.Error("a word's 200th byte does not count")
			}
		}},
		{what: "highlights", run: func(c *client) {
			c.say(strings.Repeat("ab cd ", protocol.MaxTextChars/6))
			c.wantNear("the count", len(c.found("ab").Messages[0].Highlights), protocol.MaxHighlights, 0)
		}},
		{what: "those named in a reaction, a thread or an event", run: func(c *client) {
			message, s := c.say("hi"), c.signIn()
			for n, want := range map[int]int{protocol.MaxListedUsers: protocol.MaxListedUsers, protocol.MaxListedUsers + 1: 0} {
				c.do("POST /v1/channels/c/members", `{"user_ids":[`+list(n, fmt.Sprintf(`"u%d-%%d"`, n))+`]}`)
				c.wantNear("an event's users", len(fields[protocol.Event](c, s.next()).UserIDs), want, 0)
			}
			for i := range protocol.MaxListedUsers {
				member := c.as(fmt.Sprint("u", protocol.MaxListedUsers, "-", i), protocol.RoleMember)
				member.do("PUT "+message+"/reactions/x", "")
				member.do("POST /v1/messages", `{"channel_id":"c","text":"hi","thread_ts":"`+path.Base(message)+`"}`)
			}
			got := fields[protocol.Message](c, c.do("GET "+message, ""))
			c.wantNear("a reaction's users", len(got.Reactions[0].UserIDs), protocol.MaxListedReactors, 0)
			c.wantNear("a thread's users", len(got.ReplyUserIDs), protocol.MaxListedRepliers, 0)
		}},
		{what: "a channel in which typing is shown", run: func(c *client) {
			c.do("POST /v1/channels/c/members", `{"user_ids":[`+ids(protocol.MaxTypingMembers-1)+`]}`)
			for i, want := range []protocol.FrameType{protocol.TypeTyping, protocol.TypeMessage} {
				s := c.signIn()
				c.as(fmt.Sprint("u", i), protocol.RoleMember).do("POST /v1/channels/c/typing", "{}")
				if c.say("hi"); s.next().Type != want {
					c.t.Errorf("with %d members, the next frame is not %s", protocol.MaxTypingMembers+i, want)
				}
				c.do("POST /v1/channels/c/members", `{"user_ids":["one-more"]}`)
			}
		}},
	}
}
