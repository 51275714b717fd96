package slack

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// take imports whatever is new of one message: itself, an edit, reactions, a pin or a join.
func (w *writer) take(ctx context.Context, m *message) error {
	if w.seen++; w.withdrawn[m.ts] && w.ledger.stored(m.ts) == 0 {
		w.notes.note(withdrawn, w.placeOf(m))
		w.queueMovement(m)
		return nil
	}
	if w.previous != nil && w.previous.ts == m.ts {
		return w.takeTwin(ctx, m)
	}
	w.previous, w.twins = m, nil
	fresh := w.ledger.stored(m.ts) == 0
	entries, err := w.convert(ctx, m, fresh)
	if err != nil {
		return err
	}
	first := entries[0]
	if first.EditedTS != 0 {
		first.Marks = []uint64{markOf("edit", m.ts, string(m.Edited.value.TS))}
	}
	if edited := first.Marks != nil && w.ledger.claim(first.Marks[0]); fresh {
		err = w.post(ctx, first)
	} else if w.notes.AlreadyImported++; edited {
		first.Act, first.TS, first.About = channel.ImportEdit, first.EditedTS, m.ts
		w.queue = append(w.queue, first)
	}
	for n, sequel := range entries[1:] {
		sequel.Act, sequel.About = channel.ImportSequel, m.ts
		w.queueNew(sequel, markOf("sequel", m.ts, strconv.Itoa(n)))
	}
	w.queueChanges(m)
	return err
}

// takeTwin imports a message whose ts is that of the one before, unless it is a copy.
func (w *writer) takeTwin(ctx context.Context, m *message) error {
	markFor := func(m *message) uint64 { return markOf("twin", m.ts, m.author(), string(m.Text)) }
	if w.twins == nil {
		w.twins = map[uint64]bool{markFor(w.previous): true}
	}
	mark := markFor(m)
	if w.twins[mark] {
		w.notes.note(duplicate, w.placeOf(m))
		w.queueChanges(m)
		return nil
	}
	// It is remembered by its turn, since a hash of short text would give away what was erased.
	w.twins[mark], mark = true, markOf("twin", m.ts, strconv.Itoa(len(w.twins)))
	_, known := w.ledger.marks[mark]
	entries, err := w.convert(ctx, m, !known)
	for n, entry := range entries {
		entry.Act = channel.ImportTwin
		w.queueNew(entry, mark+uint64(n))
	}
	w.queueMovement(m)
	return err
}

func (w *writer) queueNew(entry channel.ImportEntry, mark uint64) {
	if w.ledger.claim(mark) {
		entry.Marks = []uint64{mark}
		w.queue = append(w.queue, entry)
	}
}

func (w *writer) queueChanges(m *message) {
	w.queueMovement(m)
	for _, r := range m.Reactions.value {
		emoji, users := string(r.Name), r.Users.value
		if protocol.CheckEmoji(emoji) != nil {
			users = nil
		}
		if missing := max(r.Count.value, len(r.Users.value)) - len(users); missing > 0 {
			w.notes.noteMany(badReaction, int64(min(missing, math.MaxInt32)), w.placeOf(m))
		}
		for _, user := range users {
			w.queueNew(channel.ImportEntry{Act: channel.ImportReaction, About: m.ts, User: w.userID(string(user)), Emoji: emoji}, markOf("reaction", m.ts, emoji, string(user)))
		}
	}
	if pinner := w.pinners[m.ts]; pinner != "" || slices.Contains(m.PinnedTo.value, w.ID) {
		w.queueNew(channel.ImportEntry{Act: channel.ImportPin, About: m.ts, User: w.userID(cmp.Or(pinner, m.author()))}, markOf("pin", m.ts))
	}
}

// placeOf names a message in a report.
func (w *writer) placeOf(m *message) string { return w.label() + " " + protocol.TS(m.ts).String() }

// convert returns a message as one post, or as several if it is past the limits of one. Its
// files are stored only if it is fresh.
func (w *writer) convert(ctx context.Context, m *message, fresh bool) (entries []channel.ImportEntry, err error) {
	from := origin{Subtype: printable(string(m.Subtype), originChars), BotID: printable(string(m.BotID), originChars), Username: printable(string(m.Username), originChars)}
	var files []*store.File
	if files, from.Files, err = w.storeFiles(ctx, m, fresh); err != nil {
		return nil, err
	}
	first := channel.ImportEntry{TS: m.ts, User: w.userID(m.author()), EditedTS: m.Edited.value.TS.ts(), Metadata: from.metadata()}
	if root := m.ThreadTS.ts(); root != m.ts {
		first.About = root
	}
	var whole bool
	if first.Blocks, whole = m.blocks(); !whole {
		w.notes.note(badBlocks, w.placeOf(m))
	}
	texts := splitText(w.convertText(m.plainText(len(from.Files) > 0)))
	groups := slices.Collect(slices.Chunk(files, protocol.MaxFiles))
	for n := range max(len(texts), len(groups)) {
		entry := channel.ImportEntry{TS: first.TS, User: first.User, About: first.About}
		if n == 0 {
			entry = first
		}
		if n < len(texts) {
			entry.Text = texts[n]
		}
		if n < len(groups) {
			entry.Files = groups[n]
		}
		entries = append(entries, entry)
	}
	if len(entries) > 1 {
		w.notes.note(splitMessage, w.placeOf(m))
	}
	return entries, nil
}
