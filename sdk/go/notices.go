package dunlin

import "github.com/dunlin-im/dunlin/protocol"

// maxNotices bounds those that wait for an app that is not reading. Past it only
// preferences are kept, of which there is one for each channel.
const maxNotices = 1 << 14

// notice is an update that makes the one before it on its topic useless.
type notice interface {
	Update
	topic() topic
}

type topic struct {
	kind              protocol.FrameType
	channelID, userID string
	threadTS          protocol.TS
}

func (p Presence) topic() topic { return topic{kind: protocol.TypePresence, userID: p.UserID} }

func (t Typing) topic() topic { return topic{protocol.TypeTyping, t.ChannelID, t.UserID, t.ThreadTS} }

func (p Preferences) topic() topic {
	return topic{kind: protocol.TypePreferences, channelID: p.ChannelID}
}

func (t ThreadState) topic() topic {
	return topic{kind: protocol.TypeThreadState, channelID: t.ChannelID, threadTS: t.ThreadTS}
}

// notice takes a live one that a sync could also report.
func (f *feed) notice(n notice) {
	if s := &f.syncs; s.running && len(s.noticed) < maxNotices {
		if s.noticed == nil {
			s.noticed = map[topic]bool{}
		}
		s.noticed[n.topic()] = true
	}
	f.inbox.addNotice(n)
}

// syncedNotice takes one from a sync, which may have read it before a live one was
// sent. If it read it after, another live one follows.
func (f *feed) syncedNotice(n notice) {
	if !f.syncs.noticed[n.topic()] {
		f.inbox.addNotice(n)
	}
}
