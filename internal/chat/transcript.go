package chat

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	clockLayout = "15:04"
	dayLayout   = "Monday, 2 January 2006"
	// gutter is as wide as the clock and a space. Only a message's first line, and
	// that of its details, has anything in it, so no text can pass for another user's message.
	gutter = "      "
)

// transcript lays a room's events out as lines, from the newest back, so that its
// cost follows the screen and not the history.
type transcript struct {
	room  *room
	user  string
	width int
}

func (m *model) transcript(r *room) transcript {
	return transcript{room: r, user: m.user, width: m.paneWidth()}
}

// last returns the last count lines, or all if there are fewer.
func (t transcript) last(count int) []string {
	lines := t.footer()
	slices.Reverse(lines)
	for i := len(t.room.events) - 1; i >= 0 && len(lines) < count; i-- {
		entry := t.entry(i)
		slices.Reverse(entry)
		lines = append(lines, entry...)
	}
	if t.room.complete {
		lines = append(lines, faint("This is the start of "+t.room.title()+"."))
	} else {
		lines = append(lines, faint("Loading…"))
	}
	lines = lines[:min(len(lines), count)]
	slices.Reverse(lines)
	return lines
}

// entry returns the lines of one event, under its date if it is the day's first.
func (t transcript) entry(i int) []string {
	event := &t.room.events[i]
	var lines []string
	if day := event.TS.Time().Format(dayLayout); i == 0 || day != t.room.events[i-1].TS.Time().Format(dayLayout) {
		lines = append(lines, faint("── "+day+" ──"))
	}
	clock := faint(event.TS.Time().Format(clockLayout))
	if event.Type != protocol.TypeMessage {
		return append(lines, t.wrap(clock, "", "· "+describe(event), faint)...)
	}
	lead := faint(fmt.Sprintf("#%d ", event.Seq)) + t.threadMark(event.ThreadTS)
	if event.Deleted {
		lines = append(lines, t.wrap(clock, lead, "· deleted", faint)...)
	} else {
		lines = append(lines, t.wrap(clock, lead+userName(event.UserID)+" ", textOf(&event.Message), t.highlight)...)
	}
	if details := details(&event.Message, fmt.Sprint("/thread ", event.Seq)); details != nil {
		lines = append(lines, t.wrap(faint("    └"), "", strings.Join(details, " · "), faint)...)
	}
	return lines
}

// threadMark points from a reply to its root.
func (t transcript) threadMark(thread protocol.TS) string {
	if root := t.room.message(thread); root != nil {
		return faint(fmt.Sprintf("↳#%d ", root.Seq))
	} else if thread != 0 {
		return faint("↳ ")
	}
	return ""
}

// highlight marks the mentions of the user.
func (t transcript) highlight(line string) string {
	name := Sanitize(t.user)
	return strings.NewReplacer("<@"+name+">", inverse("@"+name), protocol.MentionChannel, inverse("@channel"), protocol.MentionHere, inverse("@here")).Replace(line)
}

// wrap sanitizes text and lays it out after a mark in the gutter and a styled lead.
func (t transcript) wrap(mark, lead, text string, style func(string) string) []string {
	paragraphs := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = Sanitize(paragraph)
	}
	// The lead is wrapped as plain filler, so that no style is cut by a line's end.
	room := max(t.width-len(gutter), 2)
	lead = ansi.Truncate(lead, room/2, "… ")
	filler := strings.Repeat("x", max(ansi.StringWidth(lead)-1, 0))
	if lead != "" {
		filler += " "
	}
	lines := strings.Split(ansi.Wrap(filler+strings.Join(paragraphs, "\n"), room, ""), "\n")
	lines[0] = mark + " " + lead + style(lines[0][min(len(filler), len(lines[0])):])
	for i := 1; i < len(lines); i++ {
		lines[i] = gutter + style(lines[i])
	}
	return lines
}

// footer returns what follows the events: how far the user's last message got, and
// the messages still on their way.
func (t transcript) footer() []string {
	var lines []string
	if ticks := t.ticks(); ticks != "" {
		lines = append(lines, gutter+faint(ticks))
	}
	for _, message := range t.room.outgoing {
		if message.failure == nil {
			lines = append(lines, t.wrap(faint("    …"), t.threadMark(message.thread)+userName(t.user)+" ", message.text, faint)...)
			continue
		}
		red := func(text string) string { return tinted(lipgloss.Red, text) }
		lines = append(lines, t.wrap(red("    ✗"), userName(t.user)+" ", message.text, faint)...)
		lines = append(lines, t.wrap("     ", "", "Not sent: "+explain(message.failure)+" (/retry)", red)...)
	}
	return lines
}

func (t transcript) ticks() string {
	r := t.room
	if !r.info.Kind.SharesReceipts() || len(r.events) == 0 {
		return ""
	}
	last := &r.events[len(r.events)-1]
	if last.Type != protocol.TypeMessage || last.UserID != t.user {
		return ""
	}
	switch readers := reached(r.read, last.Seq); {
	case len(readers) > maxNamedUsers:
		return fmt.Sprintf("✓✓ read by %d people", len(readers))
	case len(readers) > 0:
		return "✓✓ read by " + Sanitize(strings.Join(readers, ", "))
	case len(reached(r.delivered, last.Seq)) > 0:
		return "✓✓ delivered"
	}
	return "✓ sent"
}
