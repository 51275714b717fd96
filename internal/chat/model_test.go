package chat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// fakeConn records what the screen asks of its connection. No command is ever run,
// so nothing else is called.
type fakeConn struct {
	liveConn
	sent []string
	read map[string]uint64
	// thread is that of the last message sent, and typed counts signs of typing.
	thread protocol.TS
	typed  int
}

func (c *fakeConn) Enqueue(req protocol.SendRequest) (*dunlin.Pending, error) {
	c.sent, c.thread = append(c.sent, req.Text), req.ThreadTS
	return new(dunlin.Pending), nil
}

func (c *fakeConn) MarkRead(channelID string, seq uint64) error {
	c.read[channelID] = seq
	return nil
}

func (c *fakeConn) MarkDelivered(string, uint64) error { return nil }

func (c *fakeConn) Typing(string, protocol.TS) error {
	c.typed++
	return nil
}

// screen is ann's terminal.
type screen struct {
	*model
	t    *testing.T
	conn *fakeConn
}

func newScreen(t *testing.T, channels ...protocol.Channel) *screen {
	conn := &fakeConn{read: map[string]uint64{}}
	s := &screen{newModel(t.Context(), nil, conn, "ann"), t, conn}
	s.setChannels(channels, "")
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	s.receive(dunlin.Status{State: dunlin.Connected, Transport: dunlin.WebTransport})
	return s
}

func twoRooms() []protocol.Channel {
	return []protocol.Channel{
		{ID: "dm", Kind: protocol.KindDM, PeerID: "bob", Seq: 1},
		{ID: "c1", Kind: protocol.KindPublic, Name: "general", Seq: 5, UnreadCount: 2},
	}
}

func (s *screen) receive(update dunlin.Update) {
	s.Update(change(func() tea.Cmd { return s.apply(update) }))
}

func said(channelID string, seq uint64, user, text string) dunlin.Event {
	return dunlin.Event{Event: protocol.Event{
		Type: protocol.TypeMessage, Message: protocol.Message{ChannelID: channelID, Seq: seq, TS: protocol.TS(seq), UserID: user, Text: text},
	}}
}

func (s *screen) key(code rune) { s.Update(tea.KeyPressMsg{Code: code}) }

func (s *screen) enter(line string) {
	s.input.SetValue(line)
	s.key(tea.KeyEnter)
}

// want checks that the screen shows each text, or lacks it if it starts with "!".
func (s *screen) want(texts ...string) {
	s.t.Helper()
	shown := ansi.Strip(s.View().Content)
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == absent {
			s.t.Fatalf("%q should be absent: %v\n%s", text, absent, shown)
		}
	}
}

func TestSomeoneWithNoChannelsIsToldWhatToDo(t *testing.T) {
	s := newScreen(t)
	s.want("Welcome, ann", "/new general", "WebTransport")
	s.enter("hello?")
	s.want("you are in no channel yet", "› hello?")
	s.receive(said("new", 1, "bob", "there you are"))
	s.want("bob there you are", "!Welcome")
}

func TestMissingRegionsAreNamedAndTheirChannelsFetchedLater(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.receive(dunlin.Status{State: dunlin.Connected, MissingRegions: []string{"east", "south"}})
	s.want("No answer from east, south")
	if s.apply(dunlin.Status{State: dunlin.Connected}) == nil {
		t.Error("the list of channels is not fetched again")
	}
	s.want("!No answer")
}

func TestBadgesCountUntilTheRoomIsSeen(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.receive(said("c1", 5, "bob", "already counted"))
	s.want("(2)")
	s.receive(said("c1", 6, "bob", "hi <@ann>"))
	s.want("(@3)")
	s.key(tea.KeyTab)
	s.want("hi @ann", "!(@3)")
	s.Update(tea.BlurMsg{})
	s.receive(said("c1", 7, "bob", "while away"))
	if s.want("(1)"); s.conn.read["c1"] != 6 {
		t.Errorf("read up to %d, want 6", s.conn.read["c1"])
	}
	s.receive(dunlin.Receipt{Receipt: protocol.Receipt{ChannelID: "c1", UserID: "ann", Seq: 7, Status: protocol.StatusRead}})
	s.want("!(1)")
}

func TestAMessageGoesFromPendingToRead(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.enter("//shrug")
	s.want("… ann /shrug")
	s.current.outgoing[0].failure = protocol.Errorf(protocol.CodeForbidden, "posting is off")
	s.want("✗ ann /shrug", "Not sent: posting is off")
	s.enter("/retry")
	s.want("… ann /shrug", "!Not sent")
	s.receive(said("dm", 2, "ann", "/shrug"))
	s.want("✓ sent", "!… ann")
	s.receive(dunlin.Receipt{Receipt: protocol.Receipt{ChannelID: "dm", UserID: "bob", Seq: 2, Status: protocol.StatusDelivered}})
	s.want("✓✓ delivered")
	s.receive(dunlin.Receipt{Receipt: protocol.Receipt{ChannelID: "dm", UserID: "bob", Seq: 2, Status: protocol.StatusRead}})
	s.want("✓✓ read by bob")
}

func TestScrollingBackHoldsItsPlace(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	for seq := uint64(2); seq <= 60; seq++ {
		s.receive(said("dm", seq, "bob", fmt.Sprintf("line %d.", seq)))
	}
	s.key(tea.KeyPgUp)
	s.receive(said("dm", 61, "bob", "line 61."))
	s.want("line 42.", "!line 43.", "Esc returns to the latest (1)")
	for range 5 {
		s.key(tea.KeyPgUp)
	}
	s.want("line 2.", "line 19.")
	s.key(tea.KeyEscape)
	s.want("line 61.", "!(1)")
}

func TestCommandsExplainThemselves(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	for line, want := range map[string]string{"/dm": "usage: /dm USER", "/leave now": "usage: /leave", "/dance": "not a command", "/help": "Shift+Tab"} {
		s.enter(line)
		s.want(want)
	}
	s.enter("/join #general")
	s.receive(dunlin.ChannelLost{ChannelID: "c1"})
	if s.want("no longer in #general", "›@bob"); len(s.conn.sent) > 0 {
		t.Errorf("commands were sent as messages: %q", s.conn.sent)
	}
}

func TestNothingThatUsersWriteSteersTheTerminalOrBreaksTheLayout(t *testing.T) {
	ownStyles := regexp.MustCompile(`\x1b\[[0-9;]*m`)
	piece := rapid.SampledFrom([]string{
		"\x1b[8m", "\x1b]0;x\a", "\u009b", "\r", "\n", "\b", "\u202e", " ", "-", "日本", "👩‍👩‍👧", "e\u0301", "\u00a0", "<@ann>", strings.Repeat("w", 50),
	})
	hostile := rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "") })
	rapid.Check(t, func(rt *rapid.T) {
		text, user := hostile.Draw(rt, "text"), hostile.Draw(rt, "user")
		size := tea.WindowSizeMsg{Width: rapid.IntRange(0, 120).Draw(rt, "width"), Height: rapid.IntRange(5, 40).Draw(rt, "height")}
		s := newScreen(t, protocol.Channel{ID: "a", Kind: protocol.KindGroup, Name: text}, protocol.Channel{ID: "b", Kind: protocol.KindDM, PeerID: user})
		s.Update(size)
		joined := said("a", 2, user, "")
		joined.Type, joined.UserIDs = protocol.TypeMembersAdded, []string{text}
		first := said("a", 1, user, text)
		first.Files, first.Reactions = []protocol.File{{Name: text}}, []protocol.Reaction{{Emoji: text, Count: 1}}
		s.receive(first)
		s.current.info.Topic = text
		s.receive(joined)
		s.receive(said("a", 3, "ann", "mine"))
		s.receive(dunlin.Receipt{Receipt: protocol.Receipt{ChannelID: "a", UserID: user, Seq: 3, Status: protocol.StatusRead}})
		if s.receive(dunlin.Typing{ChannelID: "a", UserID: user}); rapid.Bool().Draw(rt, "refused") {
			s.report(protocol.Errorf(protocol.CodeForbidden, "%s", text))
		}

		content := s.View().Content
		lines := strings.Split(ownStyles.ReplaceAllString(content, ""), "\n")
		if len(lines) != size.Height || strings.Contains(content, "\x1b[8m") {
			rt.Fatalf("%d lines on a screen of %d: %q", len(lines), size.Height, content)
		}
		for _, line := range lines[:len(lines)-1] {
			if strings.ContainsFunc(line, steersTerminal) || !utf8.ValidString(line) || ansi.StringWidth(line) > size.Width {
				rt.Fatalf("a screen %d wide shows %q", size.Width, line)
			}
		}
	})
}
