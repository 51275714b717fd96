package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// messageCommand acts on a message of the current room, with the rest of its line.
type messageCommand func(m *model, message protocol.MessageRef, rest string) tea.Cmd

// aboutMessage finds the message by the number beside it, which is its seq. A number
// keeps its meaning while the user types, as "the latest" would not.
func aboutMessage(run messageCommand) func(*model, string) tea.Cmd {
	return func(m *model, argument string) tea.Cmd {
		r := m.current
		number, rest, _ := strings.Cut(argument, " ")
		seq, err := strconv.ParseUint(strings.TrimPrefix(number, "#"), 10, 64)
		at, known := r.place(seq)
		if err != nil || !known || r.events[at].Type != protocol.TypeMessage {
			m.report(fmt.Errorf("no message here has the number %.20q", number))
			return nil
		}
		return run(m, protocol.MessageRef{ChannelID: r.info.ID, TS: r.events[at].TS}, strings.TrimSpace(rest))
	}
}

func (m *model) reply(message protocol.MessageRef, text string) tea.Cmd {
	cmd, err := m.send(m.current, protocol.SendRequest{ChannelID: message.ChannelID, ThreadTS: message.TS, Text: text})
	m.report(err)
	return cmd
}

func (m *model) edit(message protocol.MessageRef, text string) tea.Cmd {
	return act(m, func(ctx context.Context) (protocol.Message, error) {
		return m.client.Edit(ctx, message, protocol.EditRequest{Text: &text})
	})
}

func (m *model) deleteMessage(message protocol.MessageRef, _ string) tea.Cmd {
	return act(m, func(ctx context.Context) (protocol.Sent, error) { return m.client.Delete(ctx, message) })
}

func reactor(call func(*dunlin.Client, context.Context, protocol.MessageRef, string) (protocol.Sent, error)) messageCommand {
	return func(m *model, message protocol.MessageRef, emoji string) tea.Cmd {
		return act(m, func(ctx context.Context) (protocol.Sent, error) { return call(m.client, ctx, message, emoji) })
	}
}

// loadThread puts a thread's replies among the room's messages, where they would be had
// they come live. History leaves them out.
func (m *model) loadThread(message protocol.MessageRef, _ string) tea.Cmd {
	r := m.current
	message.TS = cmp.Or(r.message(message.TS).ThreadTS, message.TS)
	return m.fetchInto(r, request(m, func(ctx context.Context) (protocol.ReplyPage, error) {
		return m.client.ReplyPage(ctx, message, dunlin.Page{Limit: keptEvents / 2})
	}, func(page protocol.ReplyPage) {
		// A reply from before the loaded history would leave a gap in it.
		oldest := r.oldest()
		r.addFetched(slices.DeleteFunc(page.Messages, func(reply protocol.Message) bool { return reply.TS < oldest }))
		if page.HasMore {
			m.notice = notice{text: "There are more: dunlin history --thread " + message.TS.String() + " " + message.ChannelID}
		}
	}))
}
