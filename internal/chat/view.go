package chat

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	sidebarWidth = 22
	divider      = "│ "
	// narrowWidth is the width under which the sidebar gives way to the messages.
	narrowWidth = 60
	// chromeHeight is the header, its rule, the notice and the input line.
	chromeHeight = 4
	maxBadge     = 99
)

func (m *model) hasSidebar() bool { return m.width >= narrowWidth }

func (m *model) paneWidth() int {
	if m.hasSidebar() {
		return m.width - sidebarWidth - ansi.StringWidth(divider)
	}
	return m.width
}

func (m *model) paneHeight() int { return max(m.height-chromeHeight, 1) }

// View implements [tea.Model].
func (m *model) View() tea.View {
	lines := []string{m.header(), faint(strings.Repeat("─", m.width))}
	sidebar, pane := m.sidebar(), m.pane()
	for i := range m.paneHeight() {
		line := fit(lineAt(pane, i), m.paneWidth())
		if m.hasSidebar() {
			line = fit(lineAt(sidebar, i), sidebarWidth) + faint(divider) + line
		}
		lines = append(lines, line)
	}
	lines = append(lines, fit(m.noticeLine(), m.width), m.input.View())

	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen, view.ReportFocus = true, true
	if view.Cursor = m.input.Cursor(); view.Cursor != nil {
		view.Cursor.Y = len(lines) - 1
	}
	return view
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

// fit cuts or pads a styled line to a width.
func fit(line string, width int) string {
	line = ansi.Truncate(line, width, "…")
	return line + strings.Repeat(" ", max(width-ansi.StringWidth(line), 0))
}

// spread puts left and right at the two ends of a width, cutting left if need be.
func spread(left, right string, width int) string {
	return fit(fit(left, max(width-ansi.StringWidth(right), 0))+right, width)
}

func (m *model) header() string {
	left := bold("Dunlin")
	if r := m.current; r != nil {
		if left = bold(r.title()); r.info.Topic != "" {
			left += "  " + Sanitize(r.info.Topic)
		}
		if r.info.Kind != protocol.KindDM && r.info.Kind != "" {
			left += faint(Sanitize(fmt.Sprintf("  %s · %s · %s", r.info.Kind, members(r.info.MemberCount), r.info.ID)))
		}
	}
	state := tinted(lipgloss.Yellow, "○ reconnecting")
	if m.status.State == dunlin.Connected {
		state = tinted(lipgloss.Green, "●") + " WebSocket"
		if m.status.Transport == dunlin.WebTransport {
			state = tinted(lipgloss.Green, "●") + " WebTransport"
		}
	}
	return spread(" "+left, " "+userName(m.user)+" "+state+" ", m.width)
}

func members(count uint64) string {
	if count == 1 {
		return "1 member"
	}
	return fmt.Sprintf("%d members", count)
}

// sidebar returns as many rooms as fit, around the current one.
func (m *model) sidebar() []string {
	if len(m.rooms) == 0 {
		return []string{faint(" No channels yet")}
	}
	height := m.paneHeight()
	first := max(min(slices.Index(m.rooms, m.current)-height/2, len(m.rooms)-height), 0)
	var lines []string
	for _, r := range m.rooms[first:min(first+height, len(m.rooms))] {
		line := spread(" "+r.title(), badge(&r.info), sidebarWidth)
		switch {
		case r == m.current:
			line = inverse(spread("›"+r.title(), badge(&r.info), sidebarWidth))
		case r.info.UnreadCount > 0:
			line = bold(line)
		}
		lines = append(lines, line)
	}
	return lines
}

func badge(info *protocol.Channel) string {
	if info.UnreadCount == 0 {
		return ""
	}
	count := strconv.FormatUint(min(info.UnreadCount, maxBadge), 10)
	if info.UnreadCount > maxBadge {
		count += "+"
	}
	if info.MentionCount > 0 {
		count = "@" + count
	}
	return " (" + count + ") "
}

func (m *model) pane() []string {
	r := m.current
	switch {
	case m.showingHelp:
		return helpLines(m.paneHeight())
	case r == nil:
		return m.welcomeLines()
	}
	height := m.paneHeight()
	lines := m.transcript(r).last(r.scroll + height)
	lines = lines[:min(len(lines), height)]
	return append(make([]string, height-len(lines)), lines...)
}

func (m *model) welcomeLines() []string {
	return []string{
		"",
		"Welcome, " + userName(m.user) + ". You are in no channel yet.",
		"",
		helpRow("/new general", "create a channel"),
		helpRow("/dm bob", "message one person"),
		helpRow("/join ID", "join a public channel"),
		helpRow("/help", "all commands and keys"),
		"",
		faint("A channel that you are added to appears here."),
	}
}

// helpLines pairs the commands up, without their summaries, if the screen is too short for those.
func helpLines(height int) []string {
	keys := []string{
		"",
		helpRow("Tab, Shift+Tab", "next and previous channel"),
		helpRow("↑ ↓ PgUp PgDn", "scroll; Esc returns to the latest"),
		helpRow("<@USER>", "mention someone"),
		helpRow("//text", "send a line that starts with /"),
		helpRow("Ctrl+C", "quit"),
	}
	var full, brief []string
	for i, c := range commands() {
		if full = append(full, helpRow(c.usage(), c.summary)); i%2 == 0 {
			brief = append(brief, helpRow(c.usage(), ""))
		} else {
			brief[i/2] += bold(c.usage())
		}
	}
	if len(full)+len(keys) > height {
		return append(append(brief, faint("N is the number beside a message.")), keys...)
	}
	return append(full, keys...)
}

func helpRow(keys, meaning string) string {
	const keysWidth = 18
	return bold(fit(keys, keysWidth)) + meaning
}

func typists(users []string) string {
	switch {
	case len(users) == 1:
		return users[0] + " is typing…"
	case len(users) > maxNamedUsers:
		return fmt.Sprintf("%d people are typing…", len(users))
	}
	return strings.Join(users, ", ") + " are typing…"
}

func (m *model) noticeLine() string {
	switch {
	case m.notice.isError:
		return " " + tinted(lipgloss.Red, "✗ "+Sanitize(m.notice.text))
	case m.notice.text != "":
		return " " + Sanitize(m.notice.text)
	case m.status.State == dunlin.Connecting:
		return " " + tinted(lipgloss.Yellow, "Offline. What you write is sent when the connection returns.")
	case m.current != nil && m.current.scroll > 0:
		return " " + inverse(" ↓ Esc returns to the latest"+badge(&m.current.info)+" ")
	case m.current != nil && len(m.current.typing) > 0:
		return " " + faint(Sanitize(typists(slices.Sorted(maps.Keys(m.current.typing)))))
	case len(m.status.MissingRegions) > 0:
		return " " + tinted(lipgloss.Yellow, "No answer from "+Sanitize(strings.Join(m.status.MissingRegions, ", "))+". Channels there are missing or behind.")
	}
	return faint(" Tab next channel · PgUp history · /help")
}
