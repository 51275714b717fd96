package channel

import (
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ImportAct is what an [ImportEntry] does.
type ImportAct int

// The acts.
const (
	// ImportPost adds a message, or a reply to About.
	ImportPost ImportAct = iota
	// ImportTwin is a post whose own ts is another's too.
	ImportTwin
	// ImportSequel adds the next part of About, whose text was too long for one message.
	ImportSequel
	ImportEdit
	ImportReaction
	ImportPin
	// ImportJoin begins the stays of Users, and ImportLeave ends them. ImportSeat makes
	// members of those whose stays are still open.
	ImportJoin
	ImportLeave
	ImportSeat
)

// ImportEntry is one thing that happened elsewhere.
type ImportEntry struct {
	Act ImportAct `json:",omitzero"`
	// TS is when. An ImportPost keeps it if it follows the head. Every other event
	// is dated a microsecond after the one before, so the sender puts it where there is room.
	TS int64 `json:",omitzero"`
	// Marks are remembered, as a post's TS is, as the sign that it has been imported.
	Marks []uint64 `json:",omitzero"`
	User  string   `json:",omitzero"`
	Users []string `json:",omitzero"`
	// About is the own ts of a message. Stored is its ts here, if an earlier command added it.
	About  int64 `json:",omitzero"`
	Stored int64 `json:",omitzero"`

	Text     string        `json:",omitzero"`
	Blocks   [][]byte      `json:",omitzero"`
	Metadata []byte        `json:",omitzero"`
	Files    []*store.File `json:",omitzero"`
	EditedTS int64         `json:",omitzero"`
	Emoji    string        `json:",omitzero"`
}

// Size is about what the entry adds to a commit.
func (e *ImportEntry) Size() int {
	const eventBytes, userBytes = 100, 150
	size := eventBytes + len(e.Text) + len(e.Metadata) + (len(e.Users)+len(e.Files))*userBytes
	for _, block := range e.Blocks {
		size += len(block)
	}
	return size
}

// Import adds history from elsewhere to a channel that an import made, and writes down what
// it added as one page. Its sender has left out what the earlier pages hold, so it is refused
// unless it writes the very next. Only the server itself asks it.
type Import struct {
	Caller `json:"-"`
	reads
	Source, Job string
	Page        uint64
	// Info makes the channel, with page zero. The first entry is then a join of its founders.
	Info *store.Info `json:",omitzero"`
	// With no Entries it only moves those cursors that earlier commands had no room for.
	Entries []ImportEntry `json:",omitzero"`
}

// Keys implements [Command]. A repeat is overtaken.
func (*Import) Keys() Keys { return Keys{} }

// Indexed implements [Command]. It can change who is in the channel.
func (*Import) Indexed() bool { return true }

func (*Import) maintains() {}

// importing is an [Import] with all that it has read.
type importing struct {
	*Tx
	state *store.ImportState
	page  *store.ImportPage
	// messages, by own ts, and roots, by seq, share one overlay for each message.
	messages map[int64]message
	roots    map[uint64]message
	// contents is what the messages that are to be edited now hold, by seq.
	contents map[uint64]*store.Event
	// unlisted is the reactions in rows of their own.
	unlisted map[store.RowKey]bool
	pinned   []uint64
	stays    map[string]*store.Stay
	// lastTS is the own ts of the page's last message.
	lastTS int64
}

func (i *Import) decide(tx *Tx) (Result, error) {
	run := &importing{
		Tx: tx, state: &store.ImportState{}, page: &store.ImportPage{Job: i.Job, Counts: &store.ImportCounts{}},
		messages: map[int64]message{}, roots: map[uint64]message{}, contents: map[uint64]*store.Event{},
		unlisted: map[store.RowKey]bool{}, stays: map[string]*store.Stay{},
	}
	if err := i.read(run); err != nil {
		return Result{}, err
	}
	if len(i.Entries) > 0 {
		i.write(run)
	}
	if run.catchUp(); tx.Change != nil {
		// Devices fetch history at their own pace: sent live, it would overflow their queues.
		tx.Imports, tx.Notices = true, append(tx.Notices, Notice{Frame: resync()})
	}
	return tx.result(tx.Change != nil), nil
}

func resync() any { return &protocol.Header{Type: protocol.TypeResync} }

func (i *Import) read(run *importing) error {
	if run.Info == nil {
		if i.Page != 0 || i.Info == nil || len(i.Entries) == 0 {
			return Overtaken()
		}
		return run.doneReading()
	}
	if !run.read(run.ID.ImportState(), run.state) && run.unknown == nil {
		return Overtaken()
	}
	for n := range i.Entries {
		run.readFor(i.Caller, &i.Entries[n])
	}
	if err := run.doneReading(); err != nil {
		return err
	}
	if run.Info.DeletedTs != 0 || run.state.Source != i.Source || run.state.Pages != i.Page {
		return Overtaken()
	}
	return nil
}

func (i *Import) write(run *importing) {
	now, before := run.Now, run.Head.GetMessageCount()
	for n := range i.Entries {
		entry := &i.Entries[n]
		run.Now, run.page.Marks = 0, append(run.page.Marks, entry.Marks...)
		switch {
		case run.Info == nil:
			run.found(i.Info, entry)
		case entry.Act == ImportJoin:
			run.join(entry)
		case entry.Act == ImportLeave:
			run.leave(entry)
		case entry.Act == ImportSeat:
			run.Now = now
			run.seat(entry)
		default:
			run.add(entry, now)
		}
	}
	run.Now = now
	state := run.state
	if head := run.Head; head.MessageCount > before {
		if before > state.MessageCount {
			state.SentCount = before
		}
		state.Seq, state.Ts, state.MessageCount = head.Seq, head.Ts, head.MessageCount
	}
	state.Source, state.Pages = i.Source, i.Page+1
	run.putRow(run.ID.ImportState(), store.Encode(state))
	run.journalRow(run.ID.ImportPage(i.Page).Holding(store.Encode(run.page)))
}

// ImportedMembers is the most users that one entry should name, and the most cursors that
// one command moves.
const ImportedMembers = joinChunk

// catchUp moves members' cursors past the imported messages. A cursor is one place in the
// log, so it passes any sent messages that were unread too: the channel is then marked as
// unread for that member, and others are not told that they were read.
func (run *importing) catchUp() {
	to, moved := &store.Point{Seq: run.state.Seq, Ts: run.state.Ts, MessageCount: run.state.MessageCount}, 0
	for _, member := range run.Members {
		if member.ReadCount >= to.MessageCount {
			continue
		}
		if moved++; moved > ImportedMembers {
			return
		}
		behind, preferences := member.ReadCount < run.state.SentCount, member.Preferences
		member = member.CloneVT()
		member.Preferences = nil // or a mark would be cleared
		run.markRead(member, to, member.HidesReads || behind)
		if member.Preferences = preferences.CloneVT(); behind && !preferences.GetMarkedUnread() {
			if preferences == nil {
				member.Preferences = new(store.Preferences)
			}
			member.Preferences.MarkedUnread = true
			run.announcePreferences(member)
		}
		run.putMember(member)
	}
}
