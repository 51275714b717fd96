// Package ledger keeps what a restore must not undo, outside the store and its backups:
// each workspace's policy whenever it changes, the holds that are released, and erasures.
// It holds ids, dates and the names of matters, and nothing that anyone said.
//
// Invariant: an embedded server's entries are numbered from 1 with no gap, and never change. The store
// says how many of them it reflects, so a copy of the store says where to go on from.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	formatVersion = 1
	maxEntryBytes = 2 * protocol.MaxPolicyBytes
	entrySuffix   = ".json"
)

// ErrNotFound is in the chain of an error about a place that does not have the ledger.
var ErrNotFound = errors.New("the ledger is not there")

// Position is a place in a ledger. It is zero until the first backup.
type Position struct {
	// ID tells apart the ledgers that share a Place, which is a folder or an s3:// URL.
	ID      string `json:"id"`
	Place   string `json:"place"`
	Entries uint64 `json:"entries"`
	// ByDefault says that Place was its server's default.
	ByDefault bool `json:"by_default,omitzero"`
}

func (p Position) key(number uint64) string {
	return fmt.Sprintf("%s/%012d%s", p.ID, number, entrySuffix)
}

// Entry is one act in one workspace, or for the first entry none.
type Entry struct {
	Number uint64      `json:"number"`
	TS     protocol.TS `json:"ts"`
	// Epoch is that of the server that wrote it.
	Epoch     string `json:"epoch"`
	Workspace string `json:"workspace,omitzero"`

	Policy   *policy.Policy `json:"policy,omitzero"`
	Released *protocol.Hold `json:"released,omitzero"`
	Erasure  *Erasure       `json:"erasure,omitzero"`
}

// Erasure is a request to erase what a user had said by CreatedTS.
type Erasure struct {
	ID        string      `json:"id"`
	UserID    string      `json:"user_id"`
	CreatedBy string      `json:"created_by"`
	CreatedTS protocol.TS `json:"created_ts"`
}

func (p Position) read(ctx context.Context, from objectstore.Store, number uint64) (Entry, error) {
	return readEntry(ctx, from, p.key(number), number)
}

func readEntry(ctx context.Context, from objectstore.Store, key string, number uint64) (entry Entry, _ error) {
	document, err := objectstore.ReadAll(ctx, from, key, maxEntryBytes)
	if err != nil {
		return entry, err
	}
	switch err = sealed.Decode(formatVersion, document, &entry); {
	case err != nil:
	case entry.Number != number:
		err = fmt.Errorf("it is a copy of entry %d", entry.Number)
	case entry.Policy.OrDefault().Version > store.FormatVersion:
		err = store.ErrNewerFormat
	}
	if err != nil {
		return entry, fmt.Errorf("the ledger's entry %s: %w", key, err)
	}
	return entry, nil
}

// find returns nil if the ledger reaches p.
func (p Position) find(ctx context.Context, from objectstore.Store) error {
	_, err := p.read(ctx, from, p.Entries)
	if errors.Is(err, objectstore.ErrNotFound) {
		return fmt.Errorf("%w: %s has no %s", ErrNotFound, p.Place, p.key(p.Entries))
	}
	return err
}

// Acts are what some entries come to.
type Acts struct {
	// End is the ledger's end.
	End Position
	// Policies has the last of each workspace. Others are the rest of the entries, in order.
	Policies map[string]*policy.Policy
	Others   []Entry
}

// Since returns what follows a position. It fails if any of that is missing or damaged.
func Since(ctx context.Context, from objectstore.Store, at Position) (*Acts, error) {
	if err := at.find(ctx, from); err != nil {
		return nil, err
	}
	acts := &Acts{End: at, Policies: make(map[string]*policy.Policy)}
	for object, err := range from.List(ctx, at.ID+"/") {
		if err != nil {
			return nil, err
		}
		if number, err := strconv.ParseUint(strings.TrimSuffix(object.Key[len(at.ID)+1:], entrySuffix), 10, 64); err == nil {
			acts.End.Entries = max(acts.End.Entries, number)
		}
	}
	for number := at.Entries + 1; number <= acts.End.Entries; number++ {
		switch entry, err := at.read(ctx, from, number); {
		case errors.Is(err, objectstore.ErrNotFound):
			return nil, fmt.Errorf("the ledger's entry %s is missing", at.key(number))
		case err != nil:
			return nil, err
		case entry.Policy != nil:
			acts.Policies[entry.Workspace] = entry.Policy
		default:
			acts.Others = append(acts.Others, entry)
		}
	}
	return acts, nil
}

type positionRecord struct {
	Version int `json:"version"`
	Position
}

func positionName() store.RecordName { return store.RecordName{Group: "ledger"} }

// ReadPosition returns the ledger that a store knows of, or zero.
func ReadPosition(ctx context.Context, registry store.Registry) (Position, error) {
	stored, err := registry.Get(ctx, positionName())
	if err != nil {
		return Position{}, err
	}
	return decodePosition(stored)
}

func decodePosition(stored []byte) (_ Position, err error) {
	var record positionRecord
	if stored != nil {
		err = protocol.Unmarshal(stored, &record)
	}
	if record.Version > store.FormatVersion {
		err = store.ErrNewerFormat
	}
	return record.Position, err
}

func updatePosition(ctx context.Context, registry store.Registry, edit func(Position) (Position, error)) error {
	_, err := store.Update(ctx, registry, positionName(), func(stored []byte) ([]byte, error) {
		was, err := decodePosition(stored)
		if err != nil {
			return nil, err
		}
		at, err := edit(was)
		if err != nil || at == was {
			return stored, err
		}
		return protocol.Marshal(positionRecord{store.FormatVersion, at})
	})
	return err
}

// SetPosition records that a store reflects a ledger that far. Zero is no ledger.
func SetPosition(ctx context.Context, registry store.Registry, at Position) error {
	return updatePosition(ctx, registry, func(Position) (Position, error) { return at, nil })
}
