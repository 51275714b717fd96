package chat

import (
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// oracle is one channel kept the plain way: every count is a walk over every message.
type oracle struct {
	posts   []*post
	members map[string]*seat
	// lifetime is disappear_after, and era counts the times that it has changed.
	lifetime time.Duration
	era      int
	clock    func() time.Time

	deleteAfter, keepAtLeast time.Duration
	holds                    []protocol.Hold
}

// held reports whether a hold covers what was said at ts. Only eve is never a member.
func (o *oracle) held(ts protocol.TS) bool {
	return slices.ContainsFunc(o.holds, func(h protocol.Hold) bool {
		return ts >= h.From && (h.To == 0 || ts <= h.To) && !slices.Contains(h.Users, "eve")
	})
}

// revision is a text that a message has had.
type revision struct {
	text string
	ts   protocol.TS
	// As of the last check: it was not stored, something kept it, and something has kept
	// it past its message's expiry.
	gone, keptBefore, everKept bool
}

type seat struct{ hiddenThrough, read uint64 }

type post struct {
	protocol.Sent
	in           *oracle
	author, text string
	revisions    []*revision
	// hidden is set if retention hid it before it was last changed.
	hidden    bool
	root      *post
	replies   []*post
	deleted   bool
	era       int
	expires   protocol.TS
	reactions map[string]bool // by user
}

func (p *post) expired() bool {
	now := protocol.TSOf(p.in.clock())
	return p.hidden || (p.expires != 0 && p.expires <= now) || (p.in.deleteAfter != 0 && p.TS+protocol.TS(p.in.deleteAfter.Microseconds()) <= now)
}

func (p *post) live() bool { return !p.deleted && !p.expired() }

func (p *post) listed() bool {
	return p.live() || (!p.expired() && slices.ContainsFunc(p.replies, (*post).live))
}

// canContinue reports whether a message can be edited, or replied to, under the present setting.
func (o *oracle) canContinue(p *post) bool {
	return p.era == o.era || (p.expires == 0 && o.lifetime == 0)
}

// shown is what a reader should be told of a message.
type shown struct {
	Seq, Replies, Reactions uint64
	Text                    string
	LastReply               protocol.TS
	Reacted                 bool
}

func (p *post) shownTo(user string) shown {
	s := shown{Seq: p.Seq}
	if !p.deleted {
		s.Text, s.Reactions, s.Reacted = p.text, uint64(len(p.reactions)), p.reactions[user]
	}
	for _, reply := range p.replies {
		if reply.live() {
			s.Replies, s.LastReply = s.Replies+1, reply.TS
		}
	}
	return s
}

func shownOf(user string, messages []protocol.Message) (all []shown) {
	for _, m := range messages {
		s := shown{Seq: m.Seq, Text: m.Text, Replies: m.ReplyCount, LastReply: m.LastReplyTS}
		for _, reaction := range m.Reactions {
			s.Reactions, s.Reacted = reaction.Count, slices.Contains(reaction.UserIDs, user)
		}
		all = append(all, s)
	}
	return all
}

// list returns a thread, or for nil the top level, oldest first.
func (o *oracle) list(user string, root *post) (all []shown) {
	for _, p := range o.posts {
		if p.root == root && p.listed() && p.Seq > o.members[user].hiddenThrough {
			all = append(all, p.shownTo(user))
		}
	}
	return all
}

type badge struct {
	Unread, Mentions uint64
	Last             string
}

func (o *oracle) badge(user string) (b badge) {
	for _, p := range o.posts {
		if p.root != nil || !p.live() || p.Seq <= o.members[user].hiddenThrough {
			continue
		}
		if b.Last = p.text; p.Seq > o.members[user].read && p.author != user {
			if b.Unread++; strings.Contains(p.text, "<@"+user+">") || strings.Contains(p.text, "<!channel>") {
				b.Mentions++
			}
		}
	}
	return b
}
