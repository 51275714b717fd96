package slack

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxExamples bounds those of one reason.
const maxExamples = 20

// reason is why something was skipped, or else adjusted.
type reason struct {
	code, detail string
	skips        bool
}

var (
	otherFile      = reason{"other_file", "The file is not one that holds conversations, users or messages.", true}
	noTS           = reason{"no_ts", "The record has no ts, so it is not a message.", true}
	duplicate      = reason{"duplicate", "The export has the same message twice.", true}
	deletedChannel = reason{"channel_deleted", "An earlier import made the channel, and it has since been deleted.", true}
	withdrawn      = reason{"withdrawn", "The message was imported while its channel was public, and has since been deleted, expired, erased or edited there.", true}
	refusedChange  = reason{"change_refused", "The edit, reaction, pin or join is past a limit, or its message has since been deleted, expired or edited here.", true}
	badReaction    = reason{"reaction_unusable", "The export does not say who reacted, or with what.", true}
	badBlocks      = reason{"blocks_unusable", "Blocks or attachments are past the limits of a message. Its text was imported.", true}
	badProfile     = reason{"profile_field_unusable", "An email address or avatar is not valid. The rest of the profile was imported.", true}
	fileLinked     = reason{"file_not_downloaded", "The export has only a link to the file, and downloads were not asked for. Its name is in the message's metadata.", true}
	fileGone       = reason{"file_unavailable", "The file was deleted, is hidden by Slack's limits, or is kept outside Slack.", true}
	fileFailed     = reason{"file_failed", "The file could not be fetched or is too large. Its name is in the message's metadata.", true}
	unusedMapping  = reason{"user_map_row_unused", "The row of the user map names nobody in the export.", true}

	redated        = reason{"new_ts", "The message's ts was taken, had been passed or is in the future. It has a new one, and original_ts.", false}
	rootless       = reason{"root_missing", "The reply's root is not there, so it is a top-level message.", false}
	splitMessage   = reason{"message_split", "The text or the files are past the limits of one message, and go on in the next.", false}
	unlistedFolder = reason{"folder_unlisted", "No one conversation has the folder's name, so it is a private channel with no members.", false}
	otherID        = reason{"other_id", "The conversation's id is not valid or is another channel's, so it has a different one.", false}
	otherKind      = reason{"other_kind", "A DM is a group if it is not between two users or they already have one, and a group that is too large is a private channel.", false}
)

// tally is a report that is being made.
type tally struct{ protocol.ImportReport }

func (t *tally) note(why reason, where string) { t.noteMany(why, 1, where) }

func (t *tally) noteMany(why reason, count int64, where string) {
	notes := &t.Adjusted
	if why.skips {
		notes = &t.Skipped
	}
	if count > 0 {
		addNote(notes, protocol.ImportNote{Reason: why.code, Detail: why.detail, Count: count, Examples: []string{where}})
	}
}

func addNote(notes *[]protocol.ImportNote, more protocol.ImportNote) {
	place, found := slices.BinarySearchFunc(*notes, more.Reason, func(n protocol.ImportNote, code string) int { return cmp.Compare(n.Reason, code) })
	if !found {
		*notes = slices.Insert(*notes, place, protocol.ImportNote{Reason: more.Reason, Detail: more.Detail})
	}
	note := &(*notes)[place]
	note.Count += more.Count
	for _, where := range more.Examples {
		if len(note.Examples) < maxExamples && !slices.Contains(note.Examples, where) {
			note.Examples = append(note.Examples, fmt.Sprintf("%.300s", where))
		}
	}
}

// addCounts adds what a command did in a conversation.
func (t *tally) addCounts(c *store.ImportCounts, where string) {
	t.add(&protocol.ImportReport{
		Messages: c.GetMessages(), Replies: c.GetReplies(), Edits: c.GetEdits(), Reactions: c.GetReactions(), Pins: c.GetPins(), Files: c.GetFiles(), Members: c.GetMembers(),
	})
	t.noteMany(redated, c.GetRedated(), where)
	t.noteMany(rootless, c.GetRootless(), where)
	t.noteMany(refusedChange, c.GetRefused(), where)
}

func countsOf(r *protocol.ImportReport) []*int64 {
	return []*int64{
		&r.Channels, &r.PrivateChannels, &r.DMs, &r.Groups, &r.Members, &r.Users, &r.Messages, &r.Replies, &r.Edits, &r.Reactions, &r.Pins, &r.Files, &r.AlreadyImported,
	}
}

func (t *tally) add(other *protocol.ImportReport) {
	more := countsOf(other)
	for i, count := range countsOf(&t.ImportReport) {
		*count += *more[i]
	}
	for _, note := range other.Skipped {
		addNote(&t.Skipped, note)
	}
	for _, note := range other.Adjusted {
		addNote(&t.Adjusted, note)
	}
}

func (t *tally) countChannel(kind protocol.Kind) {
	switch kind {
	case protocol.KindPublic:
		t.Channels++
	case protocol.KindPrivate:
		t.PrivateChannels++
	case protocol.KindDM:
		t.DMs++
	case protocol.KindGroup:
		t.Groups++
	}
}
