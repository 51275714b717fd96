package chat

import (
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// about returns bob's event in the DM about the message at target.
func about(kind protocol.FrameType, seq, target uint64, text string) dunlin.Event {
	event := said("dm", seq, "bob", text)
	event.Type, event.MessageSeq, event.MessageTS = kind, target, protocol.TS(target)
	return event
}

// inThread puts an event in the thread of the message at 2.
func inThread(event dunlin.Event, replies uint64) dunlin.Event {
	event.ThreadTS, event.ThreadNow = 2, &protocol.Thread{ReplyCount: replies}
	return event
}

func TestLaterEventsChangeAMessageOnTheScreen(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	first := said("dm", 2, "bob", "a sketch")
	first.Files = []protocol.File{{Name: "plan.pdf"}}
	s.receive(first)
	s.receive(about(protocol.TypeMessageEdited, 3, 2, "the plan"))
	reaction := about(protocol.TypeReactionAdded, 4, 2, "")
	reaction.Emoji, reaction.Count = "👍", 2
	s.receive(reaction)
	s.receive(inThread(said("dm", 5, "bob", "agreed"), 1))
	s.receive(about(protocol.TypeStub, 6, 0, "hidden"))
	s.receive(about("from_the_future", 7, 2, "hidden"))
	s.want("#2 bob the plan", "!sketch", "edited · file plan.pdf · 👍 2 · 1 reply", "#5 ↳#2 bob agreed", "!hidden")

	reaction.Type, reaction.Seq, reaction.Count = protocol.TypeReactionRemoved, 8, 0
	s.receive(reaction)
	s.want("!👍")
	s.receive(about(protocol.TypeMessageDeleted, 9, 2, ""))
	s.want("#2 · deleted", "agreed", "!plan")
	s.receive(inThread(about(protocol.TypeMessageDeleted, 10, 5, ""), 0))
	s.want("!#2", "!agreed")
	s.receive(about(protocol.TypeChannelDeleted, 11, 0, ""))
	s.want("@bob was deleted", "›#general")
}

func TestAPageThatWasOnItsWayBringsNoOldTextBack(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.receive(about(protocol.TypeMessageDeleted, 4, 2, ""))
	s.receive(about(protocol.TypeMessageEdited, 5, 3, "new words"))
	s.current.addFetched([]protocol.Message{said("dm", 3, "bob", "old words").Message, said("dm", 2, "bob", "regret").Message})
	s.want("new words", "!old words", "!regret")
}

func TestRepliesAreNotUnreadAndEveryoneIsAMention(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.receive(inThread(said("c1", 6, "bob", "<@ann>"), 1))
	s.receive(inThread(said("c1", 7, "ann", "yes"), 2))
	s.want("(2)")
	s.receive(said("c1", 8, "bob", "<!here>"))
	s.want("(@3)")
}

func TestTypingAndExpiringMessagesLeaveByThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScreen(t, twoRooms()...)
		brief := said("dm", 2, "bob", "for a minute")
		brief.ExpiresTS = protocol.TSOf(time.Now().Add(time.Minute))
		s.receive(brief)
		alarm := s.apply(dunlin.Typing{ChannelID: "dm", UserID: "bob", Until: time.Now().Add(time.Second)})
		s.want("bob is typing", "for a minute")
		alarm = alarm().(change)()
		s.want("!typing", "for a minute")
		alarm().(change)()
		s.want("!for a minute")
	})
}

func TestCommandsNameAMessageByItsNumber(t *testing.T) {
	s := newScreen(t, twoRooms()...)
	s.receive(said("dm", 2, "bob", "lunch?"))
	s.enter("/reply 2")
	s.want("usage: /reply N TEXT")
	s.enter("/reply 9 yes")
	s.want(`no message here has the number "9"`, "› /reply 9 yes")
	if s.Update(tea.KeyPressMsg{Code: '!', Text: "!"}); s.conn.typed != 0 {
		t.Error("a command counted as typing")
	}
	s.enter("/reply #2 yes")
	s.current.outgoing[0].failure = protocol.Errorf(protocol.CodeForbidden, "no")
	s.enter("/retry")
	if s.want("↳#2 ann yes"); s.conn.thread != 2 {
		t.Errorf("the reply went to thread %v", s.conn.thread)
	}
	if s.Update(tea.KeyPressMsg{Code: 'a', Text: "a"}); s.conn.typed != 1 {
		t.Error("typing was not signalled")
	}
}
