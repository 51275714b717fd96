package chat

import (
	"context"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// model is the screen's state. Only Bubble Tea's loop touches it: a request runs
// as a command, and its outcome comes back as a [change].
type model struct {
	// ctx ends the commands, which Bubble Tea gives no context of their own.
	ctx    context.Context
	client *dunlin.Client
	conn   liveConn
	user   string

	// rooms keeps its order, so that a room does not move from under the Tab key.
	rooms   []*room
	current *room // nil if there are no rooms
	status  dunlin.Status
	// fatal is why the connection ended for good.
	fatal error

	input         textinput.Model
	width, height int
	// notice is the line above the input, until the next key.
	notice      notice
	showingHelp bool
	// away says that the terminal has lost the focus, so nothing counts as read.
	away bool
	// alarm is when something is next due to leave the screen, or zero.
	alarm time.Time
}

type notice struct {
	text    string
	isError bool
}

// change is the outcome of a command, to be applied in the loop.
type change func() tea.Cmd

func newModel(ctx context.Context, client *dunlin.Client, conn liveConn, user string) *model {
	input := textinput.New()
	input.Prompt = "› "
	input.CharLimit = protocol.MaxTextChars
	input.SetVirtualCursor(false)
	input.Focus()
	return &model{ctx: ctx, client: client, conn: conn, user: user, input: input}
}

// Init implements [tea.Model].
func (m *model) Init() tea.Cmd { return m.listen }

// Update implements [tea.Model].
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case change:
		cmd = msg()
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.input.SetWidth(max(m.width-3, 1))
	case tea.FocusMsg:
		m.away = false
	case tea.BlurMsg:
		m.away = true
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	default:
		m.input, cmd = m.input.Update(msg)
	}
	return m, tea.Batch(cmd, m.keepUp())
}

func (m *model) press(key tea.KeyPressMsg) (cmd tea.Cmd) {
	m.notice, m.showingHelp, m.away = notice{}, false, false
	switch page := max(m.paneHeight()-2, 1); key.String() {
	case "ctrl+c":
		return tea.Quit
	case "enter":
		return m.submit()
	case "tab", "ctrl+n":
		m.step(1)
	case "shift+tab", "ctrl+p":
		m.step(-1)
	case "up":
		m.scrollBy(1)
	case "down":
		m.scrollBy(-1)
	case "pgup":
		m.scrollBy(page)
	case "pgdown":
		m.scrollBy(-page)
	case "esc":
		if m.current != nil {
			m.current.scroll = 0
		}
	default:
		before := m.input.Value()
		m.input, cmd = m.input.Update(key)
		if line := m.input.Value(); len(line) > len(before) && !strings.HasPrefix(line, "/") && m.current != nil {
			m.report(m.conn.Typing(m.current.info.ID, 0))
		}
	}
	return cmd
}

func (m *model) step(by int) {
	if count := len(m.rooms); count > 0 {
		m.open(m.rooms[(slices.Index(m.rooms, m.current)+by+count)%count])
	}
}

// open shows a room, or none. Each keeps its own draft.
func (m *model) open(r *room) {
	if m.current != nil {
		m.current.draft, m.current.scroll = m.input.Value(), 0
		m.input.Reset()
	}
	if m.current = r; r != nil && r.draft != "" {
		m.input.SetValue(r.draft)
		m.input.CursorEnd()
	}
}

func (m *model) scrollBy(lines int) {
	if r := m.current; r != nil {
		wanted := max(r.scroll+lines, 0)
		available := len(m.transcript(r).last(wanted + m.paneHeight()))
		r.scroll = max(min(wanted, available-m.paneHeight()), 0)
	}
}

// keepUp follows every change: it marks as read what is on the screen, and fetches
// history before the user scrolls to the end of what is loaded.
func (m *model) keepUp() tea.Cmd {
	r := m.current
	if r == nil || m.height == 0 {
		return nil
	}
	if r.scroll == 0 && !m.away && !m.showingHelp && r.info.Seq > r.info.LastReadSeq {
		r.markRead(r.info.Seq)
		m.report(m.conn.MarkRead(r.info.ID, r.info.Seq))
	}
	if r.complete || r.fetching > 0 || m.notice.isError || m.status.State != dunlin.Connected {
		return nil
	}
	if wanted := r.scroll + 2*m.paneHeight(); len(m.transcript(r).last(wanted)) < wanted {
		return m.fetchOlder(r)
	}
	return nil
}

// report shows an error, if there is one.
func (m *model) report(err error) {
	if err != nil {
		m.notice = notice{text: explain(err), isError: true}
	}
}

func (m *model) find(channelID string) *room {
	if at := slices.IndexFunc(m.rooms, func(r *room) bool { return r.info.ID == channelID }); at >= 0 {
		return m.rooms[at]
	}
	return nil
}

func (m *model) findOrAdd(channelID string) *room {
	r := m.find(channelID)
	if r == nil {
		r = newRoom(channelID)
		m.rooms = append(m.rooms, r)
	}
	if m.current == nil {
		m.open(r)
	}
	return r
}

// setChannels takes fetched descriptions, and opens the one with openID, if any.
func (m *model) setChannels(channels []protocol.Channel, openID string) {
	for _, info := range channels {
		r := m.findOrAdd(info.ID)
		r.setInfo(info, m.user)
		m.acknowledge(r)
		if info.ID == openID {
			m.open(r)
		}
	}
}

// acknowledge tells the senders of a room's unread messages that they arrived.
func (m *model) acknowledge(r *room) {
	if r.info.Kind.SharesReceipts() && r.info.UnreadCount > 0 {
		m.report(m.conn.MarkDelivered(r.info.ID, r.info.Seq))
	}
}

func (m *model) remove(r *room) {
	if m.current == r {
		m.step(1)
	}
	if m.current == r {
		m.open(nil)
	}
	m.rooms = slices.DeleteFunc(m.rooms, func(other *room) bool { return other == r })
}

// unsent counts the user's messages that the server has neither stored nor refused.
func (m *model) unsent() int {
	count := 0
	for _, r := range m.rooms {
		for _, message := range r.outgoing {
			select {
			case <-message.pending.Done():
			default:
				count++
			}
		}
	}
	return count
}
