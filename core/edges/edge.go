package edges

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// edge is one incarnation of an edge, across all its links.
type edge struct {
	owner        *Edges
	id           incarnation
	out          outlet
	missingSince time.Time // guarded by the owner's mutex

	// mu guards the fields below and those of current. It is held during calls to
	// Sessions, which may call Deliver, so it is taken before the outlet's.
	mu      sync.Mutex
	table   table
	current *edgeLink // nil between links
	listed  bool      // by gossip, when last looked at
}

// link makes conn the edge's link, or else returns the one that must end first.
func (e *edge) link(conn *link.Conn) (l, earlier *edgeLink) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current != nil {
		return nil, e.current
	}
	if e.table.sessions == nil {
		e.table.sessions = e.owner.core.Attach(e.id.name, e.id.number, &e.out)
	}
	node, _ := e.owner.cfg.Gossip.Member(e.id.name)
	e.listed = node.Incarnation == e.id.number
	e.current = &edgeLink{edge: e, conn: conn, ended: make(chan struct{}), keyPrefix: append(strconv.AppendUint(nil, e.id.number, 36), '.')}
	e.out.connect(conn)
	e.current.pull()
	return e.current, nil
}

func (e *edge) hasTable() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.table.present
}

// isSendingTable reports whether the edge is linked, and its first table has yet to arrive whole.
func (e *edge) isSendingTable() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current != nil && !e.table.present
}

func (e *edge) onListed(tableVersion uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listed = true
	if e.current != nil && tableVersion > e.table.version {
		e.current.pull()
	}
}

// onUnlisted reports whether the edge is gone. One that links while gossip does not
// list it, being new or having woken, is served for as long as that link lasts.
func (e *edge) onUnlisted() (gone bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current != nil {
		if !e.listed {
			return false
		}
		e.current.conn.Drop(errors.New("gossip has lost the edge"))
	}
	e.listed = false
	e.table.discard()
	e.out.skipAll()
	return true
}

func (e *edge) onGossip(changes *wire.Changes) {
	e.mu.Lock()
	defer e.mu.Unlock()
	applied := e.table.apply(changes)
	switch {
	case e.current == nil:
	case applied:
		e.current.acknowledge()
	default:
		e.current.pull()
	}
}

// edgeLink is the core's end of one link.
type edgeLink struct {
	*edge
	conn  *link.Conn
	ended chan struct{}
	// keyPrefix makes a frame's number unique in the cluster.
	keyPrefix []byte

	pulling      bool           // a Pull has no answer yet
	parts        []*wire.Change // of a whole table that is arriving
	resumed      bool           // the link's first Pull has its answer
	acknowledged uint64
	frame        wire.Frame // scratch
}

func (l *edgeLink) pull() {
	if !l.pulling {
		l.pulling = true
		l.conn.Send(link.Route{Stream: tableStream}, wire.Kind_KIND_PULL, &wire.Pull{After: l.table.version, Whole: !l.table.present})
	}
}

func (l *edgeLink) acknowledge() {
	if l.resumed && l.table.version > l.acknowledged {
		l.acknowledged = l.table.version
		l.conn.Send(link.Route{Stream: tableStream}, wire.Kind_KIND_KNOWN, &wire.Known{Version: l.acknowledged})
	}
}

// Receive implements [link.Receiver].
func (l *edgeLink) Receive(kind wire.Kind, body []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.conn.Context().Err(); err != nil {
		return err // the table may have been discarded with the link
	}
	switch kind {
	case wire.Kind_KIND_FRAME:
		return l.onFrame(body)
	case wire.Kind_KIND_CHANGES:
		return l.onChanges(body)
	default:
		return nil
	}
}

// EndBatch implements [link.Receiver].
func (l *edgeLink) EndBatch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledge()
}

// Dropped implements [link.Receiver].
func (l *edgeLink) Dropped(error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.disconnect()
	l.current = nil
	close(l.ended)
}

func (l *edgeLink) onChanges(body []byte) error {
	var changes wire.Changes
	if err := changes.UnmarshalVT(body); err != nil {
		return err
	}
	hadTable := l.table.present
	if changes.Whole {
		l.parts = append(l.parts, changes.Changes...)
		l.table.preload(changes.Changes)
	} else if !l.table.apply(&changes) {
		return errors.New("the edge left a gap in its table's changes")
	}
	if !changes.EndsPull {
		return nil
	}
	if changes.Whole {
		l.table.replace(changes.After, l.parts)
	}
	l.parts, l.pulling = nil, false
	if !l.resumed {
		// The state is read after the sessions are added: if the core is still
		// starting, they will get its every delivery.
		if !hadTable && l.owner.server.State() != protocol.NodeStarting {
			l.out.skipAll()
		}
		l.resumed = true
		l.out.resume()
		l.table.sessions.Linked()
		l.owner.tables.Notify()
	}
	return nil
}

func (l *edgeLink) onFrame(body []byte) error {
	l.frame.Session, l.frame.Number, l.frame.Again, l.frame.Trace, l.frame.Frame = 0, 0, false, "", l.frame.Frame[:0]
	if err := l.frame.UnmarshalVT(body); err != nil {
		return err
	}
	id, number := relay.SessionID(l.frame.Session), l.frame.Number
	// An edge sends a frame only once this core knows its session, and closes the
	// session only after the frame has settled somewhere.
	if !l.table.has(id) {
		return errors.New("the edge sent a frame of a session that is not in its table")
	}
	if !l.owner.work.tryBegin() {
		return nil
	}
	var room [32]byte
	key := strconv.AppendUint(append(room[:0], l.keyPrefix...), number, 36)
	l.table.sessions.Relayed(id, relay.Frame{Bytes: l.frame.Frame, Key: string(key), Again: l.frame.Again, Trace: l.frame.Trace, Settled: func() {
		l.out.settle(l.conn, id, number)
		l.owner.work.end()
	}})
	return nil
}
