package slack

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A command ends at batchBytes, or once it names so many messages that must be looked up.
	batchBytes, batchLookups = 256 << 10, 256
	// batchAge ends one whose files have taken long, well before they count as unsent.
	batchAge = time.Minute
	// yieldAtMost is the longest that a command waits for chat to spare the processor.
	yieldAtMost = 200 * time.Millisecond
	// overtakenBy is how far behind the channel's head, in microseconds, a message shows that
	// those after it will get a new ts too.
	overtakenBy = 1_000_000
	// ownBacklog is the most of a core's backlog that imports can make up, at a KiB a command.
	ownBacklog = parallelImports * parallelConversations << 10
)

// writer imports one conversation.
//
// Each message must keep its ts, and each event needs one of its own. So whatever else is to
// be added waits in a queue for the next microseconds that no message has.
type writer struct {
	*run
	*conversation
	notes  tally
	view   *channel.View
	ledger *ledger
	// info is set until the channel has been made, and pair for a DM.
	info *store.Info
	pair []string
	// outdated is set if a newer export has been imported, whose members then stand.
	outdated bool
	// pinners is who pinned each message that the conversation's listing names.
	pinners map[int64]string
	// withdrawn has the own ts of each message that must not be copied from a public channel.
	withdrawn map[int64]bool

	queue []channel.ImportEntry
	// clock is the latest that the channel's head can be after the batch, if only this writes.
	clock int64
	// previous is the last message that was the first with its ts, and twins has a mark for
	// each different one with that ts.
	previous *message
	twins    map[uint64]bool

	batch          []channel.ImportEntry
	bytes, lookups int
	began          time.Time
	// resumed counts the messages that this job added before it was interrupted.
	resumed, seen, reported int64
}

// importConversation starts again whenever another import has written to the channel meanwhile.
func (r *run) importConversation(ctx context.Context, c *conversation) (*tally, error) {
	for {
		w := &writer{run: r, conversation: c, ledger: newLedger(), pinners: map[int64]string{}, began: time.Now()}
		err := w.write(ctx)
		if !protocol.HasCode(err, protocol.CodeOutOfOrder) {
			return &w.notes, err
		}
		r.advance(-w.reported)
	}
}

func (w *writer) write(ctx context.Context) (err error) {
	if live, err := w.open(ctx); err != nil || !live {
		return err
	}
	for _, pin := range w.Pins.value {
		w.pinners[pin.TS.ts()] = string(cmp.Or(pin.User, nobody))
	}
	if err := w.eachMessage(func(m *message) error { return w.take(ctx, m) }); err != nil {
		return err
	}
	if !w.outdated {
		w.queueSeats()
	}
	if err := w.drain(ctx, math.MaxInt64); err != nil {
		return err
	}
	w.notes.AlreadyImported -= w.resumed
	return w.finish(ctx)
}

// open finds the channel, and reports whether it is to be written to.
func (w *writer) open(ctx context.Context) (live bool, err error) {
	found, public, err := w.findTarget(ctx, w.conversation)
	if err != nil {
		return false, err
	}
	if w.view = found.view; w.view.Info.GetDeletedTs() != 0 {
		w.notes.noteMany(deletedChannel, max(w.messages, 1), w.label())
		w.advance(w.messages)
		return false, nil
	}
	if w.withdrawn, err = w.withdrawnFrom(ctx, public); err != nil {
		return false, err
	}
	founded := found.pages == 0
	if err := w.ledger.read(ctx, w.Region.Chat.History(w.view), found.pages, &w.ledger.earlier, func(page *store.ImportPage) {
		if page.Job == w.id {
			founded, w.resumed = founded || w.ledger.pages == 1, w.resumed+int64(len(page.Steps))
			w.notes.addCounts(page.Counts, w.label())
		}
	}); err != nil {
		return false, err
	}
	if w.outdated = w.last != 0 && w.last < w.ledger.latest(); !w.outdated {
		if err := w.queueUnlisted(ctx); err != nil {
			return false, err
		}
		w.queueMembers(channel.ImportJoin, 0, w.founders(), memberMark)
	}
	info := w.view.Info
	if w.clock = w.view.Head.GetTs(); info == nil {
		if w.queue == nil {
			w.queue = []channel.ImportEntry{{Act: channel.ImportJoin}}
		}
		if info, err = w.prepare(ctx, len(w.queue)); err != nil {
			return false, err
		}
		// The first entry makes the channel, even if that takes a message's ts.
		w.info, w.clock, w.batch, w.queue = info, info.CreatedTs, w.queue[:1:1], w.queue[1:]
	}
	if w.pair = info.Pair; w.pair != nil {
		w.queueSeats() // at once, since either user can open it by their pair
	}
	w.noteTarget(info, founded)
	return true, nil
}

func (w *writer) noteTarget(info *store.Info, founded bool) {
	if w.view.ID.ID != string(w.ID) {
		w.notes.note(otherID, w.label()+" is "+w.view.ID.ID)
	}
	if !founded {
		return
	}
	if w.notes.countChannel(channel.KindOf(info)); channel.KindOf(info) != w.kind {
		w.notes.note(otherKind, w.label())
	}
}

// drain moves to the batch as much of the queue as there is room for before a ts.
func (w *writer) drain(ctx context.Context, before int64) error {
	for len(w.queue) > 0 && (w.clock+1 < before || w.queue[0].Act == channel.ImportSeat) {
		entry := w.queue[0]
		if w.queue = w.queue[1:]; entry.Act != channel.ImportSeat {
			w.clock++
		}
		if err := w.add(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

// post adds a message under its own ts, or if that has been passed under the next.
func (w *writer) post(ctx context.Context, entry channel.ImportEntry) error {
	before := entry.TS
	if w.clock-entry.TS > overtakenBy {
		before = math.MaxInt64 // no room will come, and a leave must precede what follows it
	}
	if err := w.drain(ctx, before); err != nil {
		return err
	}
	w.clock = max(w.clock+1, entry.TS)
	return w.add(ctx, entry)
}

func (w *writer) add(ctx context.Context, entry channel.ImportEntry) error {
	if entry.About != 0 {
		if entry.Stored = w.ledger.stored(entry.About); entry.Stored != 0 {
			w.lookups++
		}
	}
	w.batch, w.bytes = append(w.batch, entry), w.bytes+entry.Size()
	if w.bytes < batchBytes && w.lookups < batchLookups && (entry.Files == nil || time.Since(w.began) < batchAge) {
		return nil
	}
	_, err := w.flush(ctx)
	return err
}

// flush commits the batch, and reads back what became of it.
func (w *writer) flush(ctx context.Context) (channel.Result, error) {
	command := &channel.Import{Caller: channel.System(w.workspace), Source: string(w.ID), Job: w.id, Page: w.ledger.pages, Info: w.info, Entries: w.batch}
	if load := w.Region.Load; load.Backlog() > ownBacklog {
		load.Yield(ctx, yieldAtMost)
	}
	result, err := w.send(ctx, command)
	if err != nil || len(w.batch) == 0 {
		return result, err
	}
	if w.info != nil {
		if w.view, err = w.Region.Chat.SystemView(ctx, w.view.ID); err != nil {
			return result, err
		}
	}
	w.info, w.batch, w.bytes, w.lookups, w.began = nil, make([]channel.ImportEntry, 0, len(w.batch)), 0, 0, time.Now()
	w.clock = int64(result.TS)
	w.showProgress()
	// The command was answered once it was projected, so an old view finds its page.
	return result, w.ledger.read(ctx, w.Region.Chat.History(w.view), command.Page+1, &w.ledger.added, func(page *store.ImportPage) {
		w.notes.addCounts(page.Counts, w.label())
	})
}

// send waits while chat has no room, since a job that fails must survey its archive again.
func (w *writer) send(ctx context.Context, command *channel.Import) (result channel.Result, err error) {
	_ = chat.Persist(ctx, func() error { // its last error is in err
		if result, err = w.Region.Chat.Do(ctx, w.view.ID.ID, command); protocol.HasCode(err, protocol.CodeOverloaded) {
			return err
		}
		return nil
	})
	return result, err
}

func (w *writer) showProgress() {
	w.advance(w.seen - w.reported)
	w.reported = w.seen
}

func (w *writer) finish(ctx context.Context) (err error) {
	result := channel.Result{Changed: true, MemberCount: w.view.Head.GetMemberCount()}
	if len(w.batch) > 0 {
		result, err = w.flush(ctx)
	}
	// In a crowd, one command cannot move every cursor.
	for err == nil && result.Changed && max(result.MemberCount, w.view.Head.GetMemberCount()) > channel.ImportedMembers {
		result, err = w.flush(ctx)
	}
	if w.showProgress(); err == nil && w.pair != nil {
		err = w.Region.Chat.AdoptBlocks(ctx, w.workspace, w.pair, w.view.ID.ID)
	}
	return err
}
