package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

func threadRoutes() []route {
	const threadPath = channelPath + "/threads/{ts}"
	return []route{
		bodiless(operation{
			id: "listReplies", method: http.MethodGet, path: threadPath, parameters: paged(), summary: "List a thread's replies, oldest first",
		}, aboutMessage(func(c *call, ref protocol.MessageRef) (*protocol.ReplyPage, error) {
			page, err := c.page()
			if err != nil {
				return nil, err
			}
			return c.Chat.Replies(c.ctx, c.caller, ref, page)
		})),
		withBody(operation{
			id: "updateThread", method: http.MethodPatch, path: threadPath, summary: "Follow a thread, stop following it, or mark it read",
		}, aboutMessageWith(func(c *call, ref protocol.MessageRef, update *protocol.ThreadUpdate) (*protocol.ThreadView, error) {
			return c.Chat.UpdateThread(c.ctx, c.caller, ref, update)
		})),
		bodiless(operation{
			id: "listThreads", method: http.MethodGet, path: "/v1/threads", parameters: paged(),
			summary: "List the threads that the caller follows, latest reply first, up to 100 a page",
		}, func(c *call) (*protocol.ThreadPage, error) {
			page, err := c.page()
			if err != nil {
				return nil, err
			}
			return c.Chat.Threads(c.ctx, c.caller, page)
		}),
	}
}
