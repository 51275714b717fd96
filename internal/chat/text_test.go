package chat

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestSanitize(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"any script stays", "é 日本語 עברית\u200f 👩‍👩‍👧", "é 日本語 עברית\u200f 👩‍👩‍👧"},
		{"an escape sequence shows", "\x1b[2J\x1b]0;title\x07", "␛[2J␛]0;title␇"},
		{"a second line cannot be forged", "hi\r\nbob: yes\tno", "hi␍↵bob: yes no"},
		{"one-byte introducers go", "\u009b2J\x7f", "�2J�"},
		{"the line cannot be reversed", "\u202egnp.exe\u2066", "�gnp.exe�"},
		{"stray bytes go", "\x9b\xff", "��"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Sanitize(tt.text); got != tt.want {
				t.Errorf("Sanitize(%q) = %q, want %q", tt.text, got, tt.want)
			}
		})
	}
}

func TestFormattedMessagesAreOneHarmlessLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := protocol.Message{UserID: rapid.String().Draw(t, "user"), Text: rapid.String().Draw(t, "text") + "\u009b\u202e"}
		asJSON, err := FormatJSON(message)
		var back protocol.Message
		if err != nil || protocol.Unmarshal([]byte(asJSON), &back) != nil || back.Text != message.Text {
			t.Fatalf("%s did not come back as it was: %v", asJSON, err)
		}
		if both := FormatMessage(message) + asJSON; strings.ContainsFunc(both, steersTerminal) || !utf8.ValidString(both) {
			t.Fatalf("printed %q", both)
		}
	})
}
