package channel

import (
	"cmp"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// importLeeway is how far ahead of the clock a message may keep its ts. One further ahead
// would drag the ts of every later message with it.
const importLeeway = 24 * time.Hour

// readFor reads what an entry will need of the channel as it was before the command.
func (run *importing) readFor(c Caller, entry *ImportEntry) {
	for _, user := range entry.Users {
		if stay := new(store.Stay); run.read(run.ID.ImportedStay(user), stay) {
			run.stays[user] = stay
		}
	}
	if entry.Act == ImportPin {
		run.pinned = run.pins()
	}
	if entry.Stored == 0 {
		return
	}
	m, err := run.findMessage(c, protocol.TS(entry.Stored))
	if err != nil {
		return // it is gone, or has yet to be looked up
	}
	m = run.share(m)
	run.messages[entry.About] = m
	switch entry.Act {
	case ImportPost, ImportTwin, ImportSequel:
		if root, err := run.findRoot(c, protocol.TS(entry.Stored)); err == nil {
			run.share(root)
		}
	case ImportEdit:
		run.contents[m.Seq] = run.current(m)
		if edit := new(store.Event); m.overlay.Edited && run.read(run.ID.Edit(m.Seq), edit) {
			if run.contents[m.Seq] = edit; !edit.Imported {
				delete(run.contents, m.Seq) // what its author wrote here stands
			}
		}
	case ImportReaction:
		if row := run.reactorRow(m, entry.Emoji, entry.User); slices.ContainsFunc(m.overlay.Reactions, HasUnlisted) {
			run.unlisted[row] = run.row(row) != nil
		}
	default:
	}
}

// share returns the one copy of a message that the command changes.
func (run *importing) share(m message) message {
	if first, known := run.roots[m.Seq]; known {
		return first
	}
	run.roots[m.Seq] = m
	return m
}

// add applies an entry that is, or is about, a message.
func (run *importing) add(entry *ImportEntry, now protocol.TS) {
	m, known := run.messages[entry.About]
	switch {
	case entry.Act == ImportPost || entry.Act == ImportTwin:
		run.post(entry, m, now)
	case !known || m.Erased || m.overlay.Deleted:
		run.page.Counts.Refused++
	case entry.Act == ImportSequel && m.IsMessage():
		run.post(&ImportEntry{Act: ImportSequel, TS: entry.TS, User: entry.User, Text: entry.Text, Files: entry.Files}, message{}, now)
	case entry.Act == ImportSequel:
		run.post(entry, m, now)
	case !run.amend(entry, m):
		run.page.Counts.Refused++
	}
}

// post adds a message, in the thread of about if that has one which can be replied to.
func (run *importing) post(entry *ImportEntry, about message, now protocol.TS) {
	event := &store.Event{
		Type: store.EventType_MESSAGE, Imported: true, UserId: entry.User, EditedTs: entry.EditedTS,
		Text: entry.Text, Blocks: entry.Blocks, Metadata: entry.Metadata, Files: entry.Files,
	}
	counts, knownByTS := run.page.Counts, entry.Act == ImportPost
	if knownByTS && entry.TS > run.Head.Ts && entry.TS <= int64(now)+importLeeway.Microseconds() {
		run.Now = protocol.TS(entry.TS)
	} else {
		event.OriginalTs = entry.TS
		counts.Redated++
	}
	root := about
	if about.GetType() == store.EventType_REPLY {
		root = run.roots[about.ThreadSeq]
	}
	if root.Event != nil && Listed(root.overlay) && run.checkSamePeriod(root, "replied to") == nil {
		run.appendReply(root, event)
		run.share(root)
		counts.Replies++
	} else {
		run.append(event)
		if counts.Messages++; entry.About != 0 {
			counts.Rootless++
		}
	}
	run.indexFiles(event)
	counts.Files += int64(len(event.Files))
	if !knownByTS {
		return
	}
	run.messages[entry.TS] = message{event, new(store.Overlay)}
	run.page.Steps, run.lastTS = append(run.page.Steps, entry.TS-run.lastTS), entry.TS
	if event.Ts != entry.TS {
		remember(&run.page.Moved, entry.TS, event.Ts)
	}
}

// amend edits, reacts to or pins a live message. It reports false if the rules do not let it.
func (run *importing) amend(entry *ImportEntry, m message) bool {
	event, counts := &store.Event{Imported: true, UserId: entry.User}, run.page.Counts
	switch entry.Act {
	case ImportEdit:
		was := run.contents[m.Seq]
		if was == nil || run.checkSamePeriod(m, "edited") != nil {
			return false
		}
		if entry.TS > cmp.Or(was.EditedTs, was.OriginalTs) {
			event.Type, event.OriginalTs = store.EventType_MESSAGE_EDITED, entry.TS
			event.Text, event.Blocks, event.Metadata = entry.Text, entry.Blocks, entry.Metadata
			run.appendEdit(m, was, event)
			counts.Edits++
		}
	case ImportReaction:
		place, row := reactionPlace(m, entry.Emoji), run.reactorRow(m, entry.Emoji, entry.User)
		if place == protocol.MaxEmoji {
			return false
		}
		if !listsReactor(m, place, entry.User) && !run.unlisted[row] {
			event.Type, event.Emoji, run.unlisted[row] = store.EventType_REACTION_ADDED, entry.Emoji, true
			run.appendReaction(m, event)
			counts.Reactions++
		}
	default:
		if m.overlay.PinnedBy != "" {
			break
		}
		if len(run.pinned) >= protocol.MaxPins {
			return false
		}
		event.Type, m.overlay.PinnedBy, run.pinned = store.EventType_PIN_ADDED, entry.User, append(run.pinned, m.Seq)
		run.putPins(run.pinned)
		run.appendAbout(m, event)
		counts.Pins++
	}
	return true
}
