package chat

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dunlin-im/dunlin/protocol"
)

// Sanitize makes text safe to print on one line of a terminal. Whatever could
// move the cursor, start an escape sequence or reorder the line becomes a visible
// sign, as do bytes that are not UTF-8.
func Sanitize(text string) string {
	const controlPictures = '␀' // the block mirrors the first 32 code points
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case r == '\n':
			return '↵'
		case r < ' ':
			return controlPictures + r
		case steersTerminal(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// steersTerminal picks controls, line separators and the overrides of direction.
// The marks that right-to-left text needs, and the joiners in emoji, are not among them.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || ('\u2028' <= r && r <= '\u202e') || ('\u2066' <= r && r <= '\u2069')
}

// FormatMessage returns a message as one safe line, with no newline: its local
// time, its sender, what else is to be said of it, and its text.
func FormatMessage(message protocol.Message) string {
	notes := details(&message, "--thread "+message.TS.String())
	if message.ThreadTS != 0 {
		notes = slices.Insert(notes, 0, "reply in "+message.ThreadTS.String())
	}
	if message.Deleted {
		notes = slices.Insert(notes, 0, "deleted")
	}
	sender := message.UserID
	if notes != nil {
		sender += " (" + strings.Join(notes, "; ") + ")"
	}
	return fmt.Sprintf("%s  %s: %s", message.TS.Time().Format(time.DateTime), Sanitize(sender), Sanitize(textOf(&message)))
}

// details returns what a message has beside its text, not yet sanitized. toThread says
// how to see its replies.
func details(message *protocol.Message, toThread string) (all []string) {
	if message.EditedTS != 0 {
		all = append(all, "edited")
	}
	for _, file := range message.Files {
		all = append(all, "file "+file.Name)
	}
	for _, reaction := range message.Reactions {
		all = append(all, fmt.Sprint(reaction.Emoji, " ", reaction.Count))
	}
	if message.ReplyCount == 1 {
		all = append(all, "1 reply, "+toThread)
	} else if message.ReplyCount > 1 {
		all = append(all, fmt.Sprintf("%d replies, %s", message.ReplyCount, toThread))
	}
	return all
}

func textOf(message *protocol.Message) string {
	if message.Text == "" && len(message.Blocks) > 0 {
		return "[rich content]"
	}
	return message.Text
}

// FormatJSON returns v as one line of JSON, with no newline. It also escapes the
// characters that JSON allows raw but a terminal obeys; the value is the same.
func FormatJSON(v any) (string, error) {
	data, err := protocol.Marshal(v)
	if err != nil {
		return "", err
	}
	var line strings.Builder
	for _, r := range string(data) {
		if steersTerminal(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.String(), nil
}

// describe returns what an event other than a message did, or "" if it is not
// worth a line. The result is not yet sanitized.
func describe(event *protocol.Event) string {
	who := strings.Join(event.UserIDs, ", ")
	if who == "" || len(event.UserIDs) > maxNamedUsers {
		who = fmt.Sprintf("%d people", max(event.Count, len(event.UserIDs)))
	}
	switch self := who == event.UserID; event.Type {
	case protocol.TypeChannelCreated:
		return event.UserID + " started this conversation"
	case protocol.TypeChannelUpdated:
		return event.UserID + " updated the channel"
	case protocol.TypeMembersAdded:
		if self {
			return who + " joined"
		}
		return event.UserID + " added " + who
	case protocol.TypeMemberRemoved:
		if self {
			return who + " left"
		}
		return event.UserID + " removed " + who
	}
	return ""
}

// maxNamedUsers is the most users that a line names rather than counts.
const maxNamedUsers = 5
