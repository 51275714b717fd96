// Package audit keeps each workspace's audit log.
//
// Invariant: the log is a chain of batches, each stored under the seq of its first entry
// by a swap that only creates. So any number of writers make one chain, and nothing here
// changes or deletes an entry.
package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A window is that many entries, of which no batch holds only some with others beyond.
	// So a reader can start at any window.
	windowEntries = 256
	// groupEntries share a group of the registry, which is a partition in Cassandra.
	groupEntries = 8 * windowEntries
	// listBatches keeps one read to a few megabytes.
	listBatches = 64
)

// batch is what one swap stores.
type batch struct {
	Version int `json:"version"`
	// Nonce tells a writer its own batch from a rival's.
	Nonce   string                `json:"nonce"`
	Entries []protocol.AuditEntry `json:"entries"`
	// MovesTo is the region of the next batch, if the workspace has changed its home.
	MovesTo string `json:"moves_to,omitzero"`
}

// tip is a chain as far as it is known. An old one is still true, of less.
type tip struct {
	Version int `json:"version"`
	protocol.AuditHead
	TS protocol.TS `json:"ts,omitzero"`
	// Places ascend, and start with the region where every workspace does.
	Places []place `json:"places"`
}

// place is where the entries after a seq are stored.
type place struct {
	After  uint64 `json:"after"`
	Region string `json:"region"`
}

func (t tip) regionOf(seq uint64) (region string) {
	for _, p := range t.Places {
		if p.After < seq {
			region = p.Region
		}
	}
	return region
}

func (t tip) after(b *batch) tip {
	last := b.Entries[len(b.Entries)-1]
	t.AuditHead, t.TS = protocol.AuditHead{Seq: last.Seq, Hash: last.Hash}, last.TS
	if b.MovesTo != "" {
		t.Places = append(slices.Clip(t.Places), place{last.Seq, b.MovesTo})
	}
	return t
}

// chain is one workspace's log.
type chain struct {
	peers     peers.Peers
	workspace string
	// origin is where every workspace starts, and home where this one is now.
	origin, home string
}

func (c chain) batchName(first uint64) store.RecordName {
	return store.RecordName{Workspace: c.workspace, Group: "audit\n" + strconv.FormatUint((first-1)/groupEntries, 10), Name: sortable(first)}
}

func sortable(seq uint64) string { return fmt.Sprintf("%020d", seq) }

// hintName is that of a recent tip, which spares a walk from the start.
func (c chain) hintName() store.RecordName {
	return store.RecordName{Workspace: c.workspace, Group: "audit-tip"}
}

func damaged(seq uint64, how string) error {
	refusal := protocol.Errorf(protocol.CodeInternal, "the audit log is damaged: entry %d %s", seq, how)
	refusal.RetryAfterMS = 0
	return refusal
}

func decodeBatch(stored []byte, first uint64) (*batch, error) {
	b := new(batch)
	switch err := protocol.Unmarshal(stored, b); {
	case b.Version > protocol.AuditVersion:
		return nil, store.ErrNewerFormat
	case err != nil || len(b.Entries) == 0 || b.Entries[0].Seq != first || b.Entries[len(b.Entries)-1].Seq != first+uint64(len(b.Entries))-1:
		return nil, damaged(first, "cannot be read")
	}
	return b, nil
}

// walk visits the batches that follow a seq, which ends one, while visit returns true.
// region says where each is stored.
func (c chain) walk(ctx context.Context, seq uint64, region func(seq uint64) string, visit func(*batch) bool) error {
	for {
		after := c.batchName(seq + 1)
		after.Name = sortable(seq)
		rows, err := c.peers.RegistryIn(region(seq+1)).List(ctx, after, listBatches)
		if err != nil || len(rows) == 0 {
			return err
		}
		moved := false
		for i := 0; i < len(rows) && !moved; i++ {
			if string(rows[i].Name) != sortable(seq+1) {
				return damaged(seq+1, "is missing")
			}
			b, err := decodeBatch(rows[i].Value, seq+1)
			if err != nil || !visit(b) {
				return err
			}
			seq, moved = seq+uint64(len(b.Entries)), b.MovesTo != ""
		}
		if len(rows) < listBatches && !moved && seq%groupEntries != 0 {
			return nil
		}
	}
}

// latest returns the tip, which has every entry whose append had returned.
func (c chain) latest(ctx context.Context) (tip, error) {
	t := tip{Version: protocol.AuditVersion, Places: []place{{Region: c.origin}}}
	stored, err := c.peers.RegistryIn(c.home).Get(ctx, c.hintName())
	if stored != nil {
		err = protocol.Unmarshal(stored, &t)
	}
	if t.Version > protocol.AuditVersion {
		err = store.ErrNewerFormat
	}
	if err == nil {
		err = c.walk(ctx, t.Seq, func(seq uint64) string { return t.regionOf(seq) }, func(b *batch) bool { //nolint:gocritic // t changes during the walk
			t = t.after(b)
			return true
		})
	}
	return t, err
}

func (c chain) keepHint(ctx context.Context, t tip) error {
	value, err := protocol.Marshal(t)
	if err != nil {
		return err
	}
	return c.peers.RegistryIn(c.home).Put(ctx, c.hintName(), value)
}

// window returns the entries of one, counted from zero, as far as the tip.
func (c chain) window(ctx context.Context, t tip, number uint64) (entries []protocol.AuditEntry, err error) {
	before := number * windowEntries
	count := int(min(windowEntries, t.Seq-before))
	err = c.walk(ctx, before, t.regionOf, func(b *batch) bool {
		entries = append(entries, b.Entries...)
		return len(entries) < count
	})
	if err == nil && len(entries) < count {
		err = damaged(before+uint64(len(entries))+1, "is missing")
	}
	return entries[:min(count, len(entries))], err
}
