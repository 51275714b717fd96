package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

func changeRoutes() []route {
	const reactionPath, pinPath = messagePath + "/reactions/{emoji}", messagePath + "/pin"
	react := change(func(c *call, ref protocol.MessageRef, replier shard.Replier) error {
		return c.Chat.StartReact(c.caller, ref, c.request.PathValue("emoji"), c.request.Method == http.MethodDelete, replier)
	})
	pin := change(func(c *call, ref protocol.MessageRef, replier shard.Replier) error {
		return c.Chat.StartPin(c.caller, ref, c.request.Method == http.MethodDelete, replier)
	})
	return []route{
		withBody(operation{id: "editMessage", method: http.MethodPatch, path: messagePath, summary: "Edit one's own message"}, aboutMessageWith(editMessage)),
		bodiless(operation{
			id: "deleteMessage", method: http.MethodDelete, path: messagePath, summary: "Delete a message, for everyone",
		}, change(func(c *call, ref protocol.MessageRef, replier shard.Replier) error {
			return c.Chat.StartDelete(c.caller, ref, replier)
		})),
		bodiless(operation{id: "addReaction", method: http.MethodPut, path: reactionPath, summary: "React to a message"}, react),
		bodiless(operation{id: "removeReaction", method: http.MethodDelete, path: reactionPath, summary: "Take back a reaction"}, react),
		bodiless(operation{id: "pinMessage", method: http.MethodPut, path: pinPath, summary: "Pin a message"}, pin),
		bodiless(operation{id: "unpinMessage", method: http.MethodDelete, path: pinPath, summary: "Unpin a message"}, pin),
	}
}

// change returns the handler that waits for a change to a message.
func change(start func(*call, protocol.MessageRef, shard.Replier) error) func(*call) (*protocol.Sent, error) {
	return aboutMessage(func(c *call, ref protocol.MessageRef) (*protocol.Sent, error) {
		result, err := chat.Await(c.ctx, func(replier shard.Replier) error { return start(c, ref, replier) })
		return &protocol.Sent{ChannelID: ref.ChannelID, Seq: result.Seq, TS: ref.TS}, err
	})
}

func editMessage(c *call, ref protocol.MessageRef, edit *protocol.EditRequest) (*protocol.Message, error) {
	if _, err := chat.Await(c.ctx, func(replier shard.Replier) error { return c.Chat.StartEdit(c.caller, ref, edit, replier) }); err != nil {
		return nil, err
	}
	message, err := c.Chat.Message(c.ctx, c.caller, ref)
	return afterEdit(ref, message, err)
}

// afterEdit takes the reading back of a message whose edit is committed. If it has gone from
// the caller's sight meanwhile, that refusal would tell them that the edit was never made.
func afterEdit(ref protocol.MessageRef, message *protocol.Message, err error) (*protocol.Message, error) {
	if protocol.HasCode(err, protocol.CodeNotFound) || protocol.HasCode(err, protocol.CodeNotAMember) {
		return &protocol.Message{ChannelID: ref.ChannelID, TS: ref.TS, Deleted: true}, nil
	}
	return message, err
}
