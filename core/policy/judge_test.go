package policy

import (
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func micros(n int64) *protocol.Duration {
	return new(protocol.Duration(time.Duration(n) * time.Microsecond))
}

func TestNarrowestSettingCountsButNoneShortensTheMinimum(t *testing.T) {
	p := &Policy{
		Workspace: protocol.Retention{KeepAtLeast: micros(50), DeleteAfter: micros(100)},
		Kinds:     map[protocol.Kind]protocol.Retention{protocol.KindDM: {DeleteAfter: micros(60), ColdAfter: micros(0)}},
		Channels:  map[string]protocol.Retention{"short": {KeepAtLeast: micros(1)}, "long": {KeepAtLeast: micros(70), DeleteAfter: micros(0)}},
	}
	for _, tt := range []struct {
		kind protocol.Kind
		id   string
		want protocol.RetentionTerms
	}{
		{protocol.KindPublic, "any", protocol.RetentionTerms{ColdAfter: protocol.DefaultColdAfter, KeepAtLeast: *micros(50), DeleteAfter: *micros(100)}},
		{protocol.KindDM, "short", protocol.RetentionTerms{KeepAtLeast: *micros(50), DeleteAfter: *micros(60)}},
		{protocol.KindDM, "long", protocol.RetentionTerms{KeepAtLeast: *micros(70)}},
	} {
		if got := p.Terms(tt.kind, tt.id); got != tt.want {
			t.Errorf("the %s %s has %+v, want %+v", tt.kind, tt.id, got, tt.want)
		}
	}
}

func TestWhatAHoldCovers(t *testing.T) {
	stays := func(user string) []*store.Stay {
		return map[string][]*store.Stay{"ann": {{JoinedTs: 10, LeftTs: 20}, {JoinedTs: 40}}}[user]
	}
	ann, bot := protocol.Scope{Users: []string{"ann"}}, protocol.Scope{Users: []string{"bot"}, To: 30}
	dated := protocol.Scope{Channels: []string{"c"}, From: 10, To: 20}
	for _, tt := range []struct {
		name  string
		scope protocol.Scope
		event *store.Event
		want  bool
	}{
		{"what a custodian received", ann, &store.Event{Ts: 15, UserId: "bob"}, true},
		{"their leaving", ann, &store.Event{Ts: 20}, true},
		{"not what was said while they were away", ann, &store.Event{Ts: 30, UserId: "bob"}, false},
		{"a later edit of what they received", ann, &store.Event{Ts: 30, TargetTs: 15, UserId: "bob"}, true},
		{"a stay that goes on", ann, &store.Event{Ts: 1 << 60}, true},
		{"what one who is no member sent", bot, &store.Event{Ts: 30, UserId: "bot"}, true},
		{"or sent in another's name", bot, &store.Event{Ts: 30, UserId: "bob", ActorId: "bot"}, true},
		{"but only within the dates", bot, &store.Event{Ts: 31, UserId: "bot"}, false},
		{"a channel from its first date", dated, &store.Event{Ts: 10}, true},
		{"and not before", dated, &store.Event{Ts: 9}, false},
		{"a message imported late, by when it was sent", dated, &store.Event{Ts: 99, OriginalTs: 20}, true},
		{"not another channel", protocol.Scope{Channels: []string{"d"}}, &store.Event{Ts: 10}, false},
		{"the record of a channel that a custodian was in", ann, nil, true},
		{"and of no other", bot, nil, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := &Policy{Holds: []protocol.Hold{{Matter: "m", Scope: tt.scope}}}
			for _, cause := range []Cause{Expired, ChannelDeleted, Erased} {
				if v := p.Judge(protocol.KindGroup, "c", stays).Decide(Subject{Cause: cause, Event: tt.event}); v.Allows(1<<61) == tt.want {
					t.Errorf("cause %d has the verdict %+v", cause, v)
				}
			}
		})
	}
}

func TestMinimumRetentionOutranksErasure(t *testing.T) {
	p := &Policy{Workspace: protocol.Retention{KeepAtLeast: micros(50)}}
	if v := p.Judge(protocol.KindDM, "c", nil).Decide(Subject{Cause: Erased, Event: &store.Event{Ts: 100}}); v.Allows(149) || !v.Allows(150) {
		t.Errorf("the verdict is %+v", v)
	}
}
