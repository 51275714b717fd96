package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// command is one row of the table from which both dispatch and /help are made.
type command struct {
	name, argument, summary string
	needsRoom               bool
	run                     func(m *model, argument string) tea.Cmd
}

func commands() []command {
	return []command{
		{"/dm", "USER", "message one person", false, (*model).openDM},
		{"/new", "NAME", "create a public channel", false, creator(protocol.KindPublic)},
		{"/private", "NAME", "create a private channel", false, creator(protocol.KindPrivate)},
		{"/group", "USER...", "start a group, with read receipts", false, (*model).openGroup},
		{"/join", "ID", "join a public channel, or open one", false, (*model).join},
		{"/invite", "USER...", "add people to this channel", true, (*model).invite},
		{"/members", "", "list who is here", true, (*model).listMembers},
		{"/leave", "", "leave this channel", true, (*model).leave},
		{"/topic", "TEXT", "set this channel's topic", true, (*model).setTopic},
		{"/reply", "N TEXT", "answer message #N in its thread", true, aboutMessage((*model).reply)},
		{"/thread", "N", "load the replies to message #N", true, aboutMessage((*model).loadThread)},
		{"/edit", "N TEXT", "replace the text of message #N", true, aboutMessage((*model).edit)},
		{"/delete", "N", "delete message #N", true, aboutMessage((*model).deleteMessage)},
		{"/react", "N EMOJI", "react to message #N", true, aboutMessage(reactor((*dunlin.Client).React))},
		{"/unreact", "N EMOJI", "take a reaction back", true, aboutMessage(reactor((*dunlin.Client).Unreact))},
		{"/retry", "", "send the failed messages again", true, (*model).retry},
		{"/help", "", "show this", false, func(m *model, _ string) tea.Cmd { m.showingHelp = true; return nil }},
		{"/quit", "", "leave the chat", false, func(*model, string) tea.Cmd { return tea.Quit }},
	}
}

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.argument) }

var errNoRoom = errors.New("you are in no channel yet: try /new NAME or /dm USER")

// submit acts on the input line, which is kept if it needs correcting.
func (m *model) submit() tea.Cmd {
	line := m.input.Value()
	if strings.TrimSpace(line) == "" {
		return nil
	}
	m.input.Reset()
	cmd, err := m.interpret(line)
	if m.report(err); m.notice.isError {
		m.input.SetValue(line)
	}
	return cmd
}

func (m *model) interpret(line string) (tea.Cmd, error) {
	if !strings.HasPrefix(line, "/") || strings.HasPrefix(line, "//") {
		if m.current == nil {
			return nil, errNoRoom
		}
		return m.send(m.current, protocol.SendRequest{ChannelID: m.current.info.ID, Text: strings.TrimPrefix(line, "/")})
	}
	name, argument, _ := strings.Cut(line, " ")
	argument = strings.TrimSpace(argument)
	for _, c := range commands() {
		switch {
		case c.name != name:
			continue
		case (argument == "") != (c.argument == ""), len(strings.Fields(argument)) < len(strings.Fields(c.argument)):
			return nil, fmt.Errorf("usage: %s", c.usage())
		case c.needsRoom && m.current == nil:
			return nil, errNoRoom
		}
		return c.run(m, argument), nil
	}
	return nil, fmt.Errorf("%s is not a command: see /help, or start with // to send it", name)
}

func (m *model) show(info protocol.Channel) { m.setChannels([]protocol.Channel{info}, info.ID) }

func (m *model) create(req protocol.CreateChannelRequest) tea.Cmd {
	return request(m, func(ctx context.Context) (protocol.Channel, error) { return m.client.CreateChannel(ctx, req) },
		func(info protocol.Channel) {
			m.show(info)
			if info.Kind == protocol.KindPublic {
				m.notice = notice{text: "Add people with /invite USER, or have them type /join " + info.ID}
			}
		})
}

// creator lists the user as a member, which a token with a role would not otherwise be.
func creator(kind protocol.Kind) func(*model, string) tea.Cmd {
	return func(m *model, name string) tea.Cmd {
		return m.create(protocol.CreateChannelRequest{Kind: kind, Name: strings.TrimPrefix(name, "#"), Members: []string{m.user}})
	}
}

func (m *model) openDM(user string) tea.Cmd {
	return m.create(protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{strings.TrimPrefix(user, "@")}})
}

func (m *model) openGroup(argument string) tea.Cmd {
	users := append(userList(argument), m.user)
	slices.Sort(users)
	users = slices.Compact(users)
	name := strings.Join(users[:min(len(users), maxNamedUsers)], ", ")
	return m.create(protocol.CreateChannelRequest{Kind: protocol.KindGroup, Name: fmt.Sprintf("%.*s", protocol.MaxNameChars, name), Members: users})
}

func userList(argument string) []string {
	users := strings.Fields(argument)
	for i, user := range users {
		users[i] = strings.TrimPrefix(user, "@")
	}
	return users
}

func (m *model) join(target string) tea.Cmd {
	target = strings.TrimPrefix(target, "#")
	r := m.find(target)
	if named := slices.IndexFunc(m.rooms, func(r *room) bool { return r.info.Name == target }); r == nil && named >= 0 {
		r = m.rooms[named]
	}
	if r != nil {
		m.open(r)
		return nil
	}
	return request(m, func(ctx context.Context) (protocol.Channel, error) { return enter(ctx, m.client, target, m.user) }, m.show)
}

func (m *model) invite(argument string) tea.Cmd {
	id := m.current.info.ID
	return request(m, func(ctx context.Context) (protocol.MembersChanged, error) {
		return m.client.AddMembers(ctx, id, userList(argument)...)
	}, func(changed protocol.MembersChanged) {
		if len(changed.Members) == 0 {
			m.notice = notice{text: "They are already here."}
		}
	})
}

func (m *model) listMembers(string) tea.Cmd {
	const shown = 50
	id := m.current.info.ID
	return request(m, func(ctx context.Context) (protocol.MemberPage, error) {
		return m.client.MemberPage(ctx, id, dunlin.Page{Limit: shown})
	}, func(page protocol.MemberPage) {
		var names []string
		for _, member := range page.Members {
			names = append(names, member.UserID)
		}
		if page.HasMore {
			names = append(names, "…")
		}
		m.notice = notice{text: "Here: " + strings.Join(names, ", ")}
	})
}

func (m *model) setTopic(topic string) tea.Cmd {
	id := m.current.info.ID
	return act(m, func(ctx context.Context) (protocol.Channel, error) {
		return m.client.UpdateChannel(ctx, id, protocol.UpdateChannelRequest{Topic: &topic})
	})
}

// leave does not remove the room: that follows from the connection, as for any removal.
func (m *model) leave(string) tea.Cmd {
	id := m.current.info.ID
	return act(m, func(ctx context.Context) (protocol.MembersChanged, error) {
		return m.client.RemoveMember(ctx, id, m.user)
	})
}

func (m *model) retry(string) tea.Cmd {
	r := m.current
	var cmds []tea.Cmd
	for _, failed := range slices.Clone(r.outgoing) {
		if failed.failure == nil {
			continue
		}
		cmd, err := m.send(r, protocol.SendRequest{ChannelID: r.info.ID, Text: failed.text, ThreadTS: failed.thread, IdempotencyKey: failed.key})
		if m.report(err); err == nil {
			r.outgoing = slices.DeleteFunc(r.outgoing, func(o *outgoing) bool { return o == failed })
			cmds = append(cmds, cmd)
		}
	}
	return tea.Batch(cmds...)
}
