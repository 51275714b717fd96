package chat

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const historyPage = 100

// listen waits for one update. The next wait starts once this one is applied, which
// keeps them in order.
func (m *model) listen() tea.Msg {
	update, err := m.conn.Next(m.ctx)
	return change(func() tea.Cmd {
		if err != nil {
			m.fatal = err
			return tea.Quit
		}
		return tea.Batch(m.apply(update), m.listen)
	})
}

func (m *model) apply(update dunlin.Update) tea.Cmd {
	switch update := update.(type) {
	case dunlin.Status:
		regionReturned := slices.ContainsFunc(m.status.MissingRegions, func(region string) bool {
			return !slices.Contains(update.MissingRegions, region)
		})
		if m.status = update; regionReturned {
			return m.fetchChannels()
		}
	case dunlin.Event:
		return m.applyEvent(update.Event)
	case dunlin.Receipt:
		return m.applyReceipt(update.Receipt)
	case dunlin.Typing:
		if r := m.find(update.ChannelID); r != nil && update.UserID != m.user {
			r.typing[update.UserID] = update.Until
			return m.setAlarm(update.Until)
		}
	case dunlin.ChannelLost:
		if r := m.find(update.ChannelID); r != nil {
			m.remove(r)
			m.notice = notice{text: "You are no longer in " + r.title() + "."}
		}
	case dunlin.Reset:
		m.open(nil)
		m.rooms = nil
		m.notice = notice{text: "The server's history went back, so everything was loaded again."}
		return m.fetchChannels()
	}
	return nil
}

func (m *model) fetchChannels() tea.Cmd {
	return request(m, func(ctx context.Context) ([]protocol.Channel, error) { return listChannels(ctx, m.client) },
		func(channels []protocol.Channel) { m.setChannels(channels, "") })
}

func (m *model) applyEvent(event protocol.Event) tea.Cmd {
	r := m.find(event.ChannelID)
	if event.Type == protocol.TypeChannelDeleted {
		if r != nil {
			m.remove(r)
			m.notice = notice{text: r.title() + " was deleted."}
		}
		return nil
	}
	// Only the server can count what is unread after a change to some of it.
	changesText := event.Type == protocol.TypeMessageEdited || event.Type == protocol.TypeMessageDeleted
	stale := r == nil || (changesText && event.MessageSeq > r.info.LastReadSeq && r.info.UnreadCount > 0)
	r = m.findOrAdd(event.ChannelID)
	if r.add(event, m.user) && r.scroll > 0 {
		r.scroll += len(m.transcript(r).entry(len(r.events) - 1)) // what is being read stays put
	}
	r.trim()
	m.acknowledge(r)
	var alarm tea.Cmd
	if event.ExpiresTS != 0 {
		alarm = m.setAlarm(event.ExpiresTS.Time())
	}
	if stale {
		return tea.Batch(alarm, m.fetchInfo(r))
	}
	return alarm
}

func (m *model) applyReceipt(receipt protocol.Receipt) tea.Cmd {
	switch r := m.find(receipt.ChannelID); {
	case r == nil:
	case receipt.UserID != m.user:
		r.addReceipt(receipt)
	case receipt.Status == protocol.StatusRead && receipt.Seq > r.info.LastReadSeq:
		// Another device read some or all. Only the server can count what is left.
		if r.markRead(receipt.Seq); r.info.UnreadCount > 0 {
			return m.fetchInfo(r)
		}
	}
	return nil
}

func (m *model) fetchInfo(r *room) tea.Cmd {
	id := r.info.ID
	return request(m, func(ctx context.Context) (protocol.Channel, error) { return m.client.Channel(ctx, id) },
		func(info protocol.Channel) {
			r.setInfo(info, m.user)
			m.acknowledge(r)
		})
}

func (m *model) fetchOlder(r *room) tea.Cmd {
	id, query := r.info.ID, dunlin.MessageQuery{Page: dunlin.Page{Limit: historyPage}, Latest: r.oldest()}
	return m.fetchInto(r, request(m, func(ctx context.Context) (protocol.MessagePage, error) { return m.client.MessagePage(ctx, id, query) },
		func(page protocol.MessagePage) {
			r.addFetched(page.Messages)
			r.complete = !page.HasMore
		}))
}

// fetchInto runs a request that adds messages to a room.
func (m *model) fetchInto(r *room, fetch tea.Cmd) tea.Cmd {
	r.fetching++
	return func() tea.Msg {
		outcome := fetch().(change)
		return change(func() tea.Cmd {
			cmd := outcome()
			if r.fetching--; r.fetching == 0 {
				r.meanwhile = nil
			}
			return tea.Batch(cmd, m.sweep(time.Now()))
		})
	}
}

// request runs call outside the loop, and then either done or a report of the error in it.
func request[T any](m *model, call func(context.Context) (T, error), done func(T)) tea.Cmd {
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(m.ctx, requestTimeout)
		defer cancel()
		result, err := call(ctx)
		return change(func() tea.Cmd {
			if m.report(err); err == nil {
				done(result)
			}
			return nil
		})
	}
}

// act is a request whose outcome comes as an event.
func act[T any](m *model, call func(context.Context) (T, error)) tea.Cmd {
	return request(m, call, func(T) {})
}

// send puts a message in the outbox, and on the screen until its event comes.
func (m *model) send(r *room, req protocol.SendRequest) (tea.Cmd, error) {
	pending, err := m.conn.Enqueue(req)
	if err != nil {
		return nil, err
	}
	message := &outgoing{key: pending.Key(), text: req.Text, thread: req.ThreadTS, pending: pending}
	r.outgoing, r.scroll = append(r.outgoing, message), 0
	return func() tea.Msg {
		_, err := pending.Wait(m.ctx)
		return change(func() tea.Cmd {
			message.failure = err
			return nil
		})
	}, nil
}

// explain returns an error in the words meant for people. It is not yet sanitized.
func explain(err error) string {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Detail
	}
	return err.Error()
}
